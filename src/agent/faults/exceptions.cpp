#include "agent/faults/exceptions.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "agent/faults/channels.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

namespace rm = protocol::kernel_driver;

struct Watch {
  Mutex mutex;  // A poll takes the announcement, so other threads must wait for what it meant.
  int events = -1;
  std::uint32_t count = 0;
};
constinit Watch watch;

int open_events(rm::Handle client) {
  const int events = open("/dev/nvidiactl", O_RDWR | O_CLOEXEC | O_NONBLOCK);
  if (events < 0) return -1;
  rm::EventFile request{client, 0, events, 0};
  if (ioctl(events, _IOWR(rm::kIoctlType, rm::kMakeEventFile, rm::EventFile), &request) == 0 && request.status == 0)
    return events;
  close(events);
  return -1;
}

// The event ends with its context.
bool subscribe(int file, rm::Handle client, rm::Handle compute) {
  rm::Event event{client, compute, rm::kEventClass, rm::Event::kException, static_cast<std::uint64_t>(watch.events)};
  rm::Allocation request{client, compute, 0, rm::kEventClass, &event, 0, 0};
  return ioctl(file, _IOWR(rm::kIoctlType, rm::kAllocate, rm::Allocation), &request) == 0 && request.status == 0;
}

// Not libc's poll, at which the program could cancel its thread with the mutex held.
bool take_announcement() {
  pollfd events{watch.events, POLLIN, 0};
  timespec no_wait{};
  return syscall(SYS_ppoll, &events, 1, &no_wait, nullptr, 0) > 0 && (events.revents & POLLIN) != 0;
}

}  // namespace

void watch_exceptions(int file, rm::Handle client, rm::Handle compute) {
  const std::scoped_lock lock(watch.mutex);
  if (watch.events < 0) watch.events = open_events(client);
  if (watch.events < 0 || !subscribe(file, client, compute))
    write_log(LogLevel::kWarning, "the kernel driver will not announce this context's exceptions");
}

std::uint32_t exception_count() {
  const std::scoped_lock lock(watch.mutex);
  // Breakpoints are announced too.
  if (watch.events >= 0 && take_announcement() && has_warp_error()) watch.count++;
  return watch.count;
}

void forget_exceptions_after_fork() {
  if (watch.events >= 0) close(watch.events);
  watch = {};
}

}  // namespace warpsight::agent
