// Preloaded, it keeps a process from ever hearing that a preemption is complete. That otherwise happens by chance,
// and rarely, while another program on the GPU is being stepped.
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/protocol/kernel_driver.h"

namespace rm = warpsight::protocol::kernel_driver;

extern "C" [[gnu::visibility("default")]] int ioctl(int file, unsigned long request, void* argument) {
  constexpr std::uint32_t kNeverRaised = 0x3000'0000;
  const auto* made = static_cast<rm::Allocation*>(argument);
  if ((request & 0xffff) == (rm::kIoctlType << 8 | rm::kAllocate) && made->object_class == rm::kEventClass) {
    auto& event = *static_cast<rm::Event*>(made->parameters);
    if (event.notifier == rm::Event::kPreemptionComplete) event.notifier = kNeverRaised;
  }
  return static_cast<int>(syscall(SYS_ioctl, file, request, argument));
}
