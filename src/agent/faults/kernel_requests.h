#pragma once

#include <sys/ioctl.h>

#include <cstdint>

#include "agent/protocol/kernel_driver.h"

namespace warpsight::agent {

template <typename Request>
bool ask_kernel_driver(int file, unsigned number, Request& request) {
  return ioctl(file, _IOWR(protocol::kernel_driver::kIoctlType, number, Request), &request) == 0 && request.status == 0;
}

// The object through which a context runs kernels. `file` is libcuda's descriptor of the kernel driver.
struct ComputeObject {
  int file;
  protocol::kernel_driver::Handle client;
  protocol::kernel_driver::Handle handle;
};

// A descriptor that is readable after one kind of event in any subscribed context. The poll that sees it resets it.
class KernelEvent {
 public:
  constexpr explicit KernelEvent(std::uint32_t notifier) : notifier_(notifier) {}

  // The subscription ends with the context.
  bool subscribe(const ComputeObject& source);
  void close();
  int descriptor() const { return descriptor_; }

 private:
  std::uint32_t notifier_;
  int descriptor_ = -1;
};

}  // namespace warpsight::agent
