#include "agent/faults/exceptions.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "agent/faults/channels.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

struct Watch {
  Mutex mutex;  // A poll takes the announcement, so other threads must wait for what it meant.
  KernelEvent event{protocol::kernel_driver::Event::kException};
  std::uint32_t count = 0;
};
constinit Watch watch;

// Not libc's poll, at which the program could cancel its thread with the mutex held.
bool take_announcement() {
  pollfd events{watch.event.descriptor(), POLLIN, 0};
  timespec no_wait{};
  return syscall(SYS_ppoll, &events, 1, &no_wait, nullptr, 0) > 0 && (events.revents & POLLIN) != 0;
}

}  // namespace

void watch_exceptions(const ComputeObject& source) {
  const std::scoped_lock lock(watch.mutex);
  if (!watch.event.subscribe(source))
    write_log(LogLevel::kWarning, "the kernel driver will not announce this context's exceptions");
}

std::uint32_t exception_count() {
  const std::scoped_lock lock(watch.mutex);
  // Breakpoints are announced too.
  if (watch.event.descriptor() >= 0 && take_announcement() && has_warp_error()) watch.count++;
  return watch.count;
}

void forget_exceptions_after_fork() {
  watch.event.close();
  watch = {};
}

}  // namespace warpsight::agent
