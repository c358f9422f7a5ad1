#include "engine/driver/preemption.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <cstdarg>
#include <mutex>

#include "base/failure.h"
#include "base/log.h"
#include "os/process/process.h"

namespace warpsight {
namespace {

namespace rm = protocol::kernel_driver;
using protocol::Operation;

constexpr std::chrono::seconds kAgentTimeout{2};

// The library may also make requests on threads of its own.
constinit std::mutex preemption_mutex;
constinit Preemption* preemption = nullptr;

int system_ioctl(int file, unsigned long request, void* argument) {
  static const auto next = reinterpret_cast<int (*)(int, unsigned long, void*)>(dlsym(RTLD_NEXT, "ioctl"));
  return next(file, request, argument);
}

bool concerns_preemption(unsigned long request, const void* argument) {
  if (_IOC_TYPE(request) != rm::kIoctlType || argument == nullptr) return false;
  if (_IOC_NR(request) == rm::kControl)
    return static_cast<const rm::Control*>(argument)->command == rm::kSuspendContext;
  return _IOC_NR(request) == rm::kAllocate &&
         static_cast<const rm::Allocation*>(argument)->object_class == rm::kDebuggerClass;
}

bool is_running(pid_t pid) {
  const std::optional<Process> process = find_process(pid);
  return process && !process->is_stopped();
}

}  // namespace

Preemption::Preemption(pid_t pid) : pid_(pid) {
  const std::scoped_lock lock(preemption_mutex);
  preemption = this;
}

Preemption::~Preemption() {
  const std::scoped_lock lock(preemption_mutex);
  preemption = nullptr;
}

// After a failure the connection is closed, at which the agent enables whatever it has disabled.
bool Preemption::ask_agent(const protocol::AgentRequest& request) {
  try {
    if (!link_) link_ = AgentLink::connect(pid_);
  } catch (const Failure& failure) {
    write_log(LogLevel::kWarning, "{}", failure.what());
  }
  if (!link_) return false;
  link_->send(request);
  const Deadline end = Clock::now() + kAgentTimeout;
  bool has_reply = false;
  do {
    has_reply = wait_until_ready(link_->descriptor(), POLLIN, Clock::now() + std::chrono::milliseconds(5));
  } while (!has_reply && Clock::now() < end && is_running(pid_));
  const std::optional<protocol::AgentReply> reply = has_reply ? link_->receive() : std::nullopt;
  if (!reply || reply->refusal != protocol::Refusal::kNone) link_.reset();
  return link_.has_value();
}

int Preemption::pass_on(int file, unsigned long request, void* argument) {
  if (_IOC_NR(request) == rm::kAllocate) {
    const int result = system_ioctl(file, request, argument);
    const auto& made = *static_cast<const rm::Allocation*>(argument);
    if (made.parameters != nullptr) debuggers_[made.object] = *static_cast<const rm::Debugger*>(made.parameters);
    return result;
  }
  const rm::Debugger& target = debuggers_[static_cast<const rm::Control*>(argument)->object];
  const bool is_disabled =
      ask_agent({.operation = Operation::kDisableChannels, .value = target.compute, .context = target.client});
  write_log(is_disabled ? LogLevel::kDebug : LogLevel::kInfo, "suspending a context {} preemption",
            is_disabled ? "after" : "without");
  const int result = system_ioctl(file, request, argument);
  const int error = errno;
  if (is_disabled) ask_agent({.operation = Operation::kEnableChannels});
  errno = error;
  return result;
}

}  // namespace warpsight

// An executable's definition comes before libc's, so the driver's libraries call this one.
// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory throws, and libc declares it noexcept.
extern "C" [[gnu::visibility("default")]] int ioctl(int fd, unsigned long request, ...) noexcept {
  using namespace warpsight;
  std::va_list arguments;
  va_start(arguments, request);
  void* const argument = va_arg(arguments, void*);
  va_end(arguments);
  if (concerns_preemption(request, argument)) {
    const std::scoped_lock lock(preemption_mutex);
    if (preemption != nullptr) return preemption->pass_on(fd, request, argument);
  }
  return system_ioctl(fd, request, argument);
}
