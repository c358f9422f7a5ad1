#include "agent/faults/kernel_requests.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

namespace warpsight::agent {

namespace rm = protocol::kernel_driver;

bool KernelEvent::subscribe(const ComputeObject& source) {
  if (descriptor_ < 0) {
    descriptor_ = open("/dev/nvidiactl", O_RDWR | O_CLOEXEC);  // With O_NONBLOCK, an event would wake no poll.
    rm::EventFile file{source.client, 0, descriptor_, 0};
    if (!ask_kernel_driver(descriptor_, rm::kMakeEventFile, file)) {
      close();
      return false;
    }
  }
  rm::Event event{source.client, source.handle, rm::kEventClass, notifier_, static_cast<std::uint64_t>(descriptor_)};
  rm::Allocation request{source.client, source.handle, 0, rm::kEventClass, &event, 0, 0};
  return ask_kernel_driver(source.file, rm::kAllocate, request);
}

void KernelEvent::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

}  // namespace warpsight::agent
