#include "agent/hold.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "agent/engine_session.h"
#include "agent/helper.h"
#include "agent/monitor_call.h"

namespace warpsight::agent {
namespace {

// How long the report, and then a client that is still reading, may delay the end.
constexpr Milliseconds kReportPatience = 30'000;

struct Hold {
  Mutex mutex;
  std::uint64_t number = 0;  // Tells a keeper that its own hold is over, though another may have begun.
  Milliseconds start = 0;
  Milliseconds duration = 0;
  bool is_watched = false;
  bool is_released = false;
  bool may_resume = false;
  protocol::Text reason{};
};
constinit Hold hold;
constinit std::atomic<bool> held = false;

// Null while the hold goes on.
const char* reason_to_end(bool is_reporting) {
  const Milliseconds age = now() - hold.start;
  const bool has_patience = age < kReportPatience;
  if (is_reporting && has_patience) return nullptr;
  if (hold.is_released) return "it was released from its hold, and cannot go on after a GPU fault";
  if (is_debugged()) return nullptr;
  if (hold.duration > 0 && age >= hold.duration) return "its hold timed out, and it cannot go on after a GPU fault";
  if (hold.duration != 0 || (hold.is_watched && has_patience)) return nullptr;
  return "a GPU fault was caught by a debugger, and the driver would let the program go on as if its kernel had "
         "succeeded";
}

void keep_hold() {
  hold.mutex.lock();
  const std::uint64_t own_number = hold.number;
  hold.mutex.unlock();
  pollfd report{is_debugged() ? -1 : start_fault_report(-1), POLLIN, 0};
  call_monitor();
  for (bool is_own_hold = true; is_own_hold;) {
    if (poll(&report, 1, 20) > 0) {
      close(report.fd);
      report.fd = -1;
    }
    const std::scoped_lock lock(hold.mutex);
    is_own_hold = held && hold.number == own_number;
    if (const char* why = reason_to_end(report.fd >= 0); why != nullptr && is_own_hold) end_program(why);
  }
  if (report.fd >= 0) close(report.fd);
}

}  // namespace

void begin_hold(Milliseconds duration) {
  const std::scoped_lock lock(hold.mutex);
  if (held.exchange(true)) return;
  hold.number++;
  hold.start = now();
  hold.duration = duration;
  hold.is_released = false;
  describe_hold({"a GPU fault"}, false);
  if (!start_thread(keep_hold, "warpsight-hold"))
    end_program("it had a GPU fault, and no thread could be started to hold it");
}

bool is_held() { return held; }

void describe_hold(const protocol::Text& reason, bool may_resume) {
  const std::scoped_lock lock(hold.mutex);
  hold.reason = reason;
  hold.may_resume = may_resume && (hold.duration != 0 || is_debugged());
}

void set_hold_watched(bool is_watched) {
  const std::scoped_lock lock(hold.mutex);
  hold.is_watched = is_watched;
}

void release_hold() {
  const std::scoped_lock lock(hold.mutex);
  hold.is_released = true;
}

bool resume_from_hold() {
  const std::scoped_lock lock(hold.mutex);
  return hold.may_resume && held.exchange(false);
}

void describe_hold_state(protocol::Status& status) {
  const std::scoped_lock lock(hold.mutex);
  if (!held) return;
  status.is_held = 1;
  status.may_resume = hold.may_resume ? 1 : 0;
  status.hold_reason = hold.reason;
  const Milliseconds left = std::max<Milliseconds>(hold.start + hold.duration - now() + 999, 0);
  status.hold_seconds_left = hold.duration == kNoLimit || is_debugged() ? -1 : static_cast<std::int32_t>(left / 1000);
}

void forget_hold_after_fork() {
  hold = {};
  held = false;
}

}  // namespace warpsight::agent
