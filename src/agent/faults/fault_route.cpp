#include "agent/faults/fault_route.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "agent/attach/debugger_library.h"
#include "agent/attach/engine_session.h"
#include "agent/attach/monitor_call.h"
#include "agent/faults/channels.h"
#include "agent/faults/error_codes.h"
#include "agent/faults/fault_states.h"
#include "agent/intercept/contexts.h"
#include "agent/support/helper.h"
#include "agent/support/log.h"
#include "agent/support/terminal.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kErrorTimeout = 5'000;
constexpr Milliseconds kDetachTimeout = 5'000;
constexpr protocol::Text kUnknownReason{"a GPU fault"};

struct Fault {
  Mutex mutex;
  std::uint64_t number = 0;  // Tells a thread that its own fault is over, though another may have begun.
  Milliseconds start = 0;
  HoldTerms terms;
  bool may_resume = false;
  DriverResult earlier_error = kSuccess;  // The lasting error of a context that the program has since destroyed.
  protocol::Text reason{};
};
constinit Fault fault;
constinit std::atomic<FaultState> state = FaultState::kClear;
constinit std::atomic<DriverResult> error = kSuccess;
constinit std::atomic<bool> is_gpu_stopped = false;
constinit std::atomic<bool> is_context_gone = false;  // The program has destroyed a context since the fault.

// False if the event changes nothing.
bool take(FaultEvent event) {
  const std::scoped_lock lock(fault.mutex);
  const FaultState before = state.exchange(next_state(state, event));
  if (state != before) write_log(LogLevel::kInfo, "fault state %d", static_cast<int>(state.load()));
  return state != before;
}

// The event counts only if the thread's own fault is still the present one.
bool take_for(std::uint64_t number, FaultEvent event) {
  const std::scoped_lock lock(fault.mutex);
  return fault.number == number && take(event);
}

// No report is made while a debugger is attached, since that shows the fault.
void report() {
  pollfd link{is_debugged() ? -1 : start_fault_report(), POLLIN, 0};
  if (link.fd < 0) return;
  if (!wait_for(HoldTerms::kReaderTimeout, [&link] { return poll(&link, 1, 0) > 0; }))
    say("the report of a GPU fault is late; the program waits for it no longer.");
  close(link.fd);
}

// The milliseconds until it is worth asking again, or 0 if the hold is over.
int hold_goes_on(std::uint64_t number) {
  const std::scoped_lock lock(fault.mutex);
  fault.terms.is_debugged = is_debugged();
  if (fault.number != number || state != FaultState::kHeld || fault.terms.is_over_at(now() - fault.start)) return 0;
  return fault.terms.duration != 0 ? 20 : 1;
}

bool has_context_ended() {
  if (const DriverResult found = find_context_error(kErrorTimeout / 100); found != kSuccess) {
    write_log(LogLevel::kInfo, "the driver's error is %d", found);
    error = translated(found);
  }
  return error != kSuccess || is_context_gone;
}

// The order matters: an engine that left before the context had ended would let the faulted kernel run on.
void deliver() {
  if (is_gpu_stopped) {
    note_context_lost_to_debugger();
    extend_translation_to_linked_calls();
    const bool has_stopped = stop_faulted_channels();
    if (!wait_for(kErrorTimeout, has_context_ended) && !has_stopped)
      end_program("it had a GPU fault, and this driver offers no way to give it its error; it would wait for ever");
    is_gpu_stopped = false;
  }
  write_log(LogLevel::kInfo, "the program's error is %d", error.load());
  send_notice();
  wait_for(kDetachTimeout, [] { return attachment_phase() != protocol::Attachment::kAttached; });
}

void follow_fault() {
  fault.mutex.lock();
  const std::uint64_t number = fault.number;
  const Milliseconds duration = fault.terms.duration;
  fault.mutex.unlock();
  if (duration != 0) call_monitor();
  if (duration > 0 && !is_debugged()) {
    say_where_not_captured(
        "process %d is held at a GPU fault for %ld s; 'warpsight attach %d' debugs it, and 'warpsight release %d' lets "
        "it go.",
        getpid(), duration / 1000, getpid(), getpid());
  }
  report();
  take_for(number, FaultEvent::kReported);
  while (const int pause = hold_goes_on(number)) poll(nullptr, 0, pause);
  if (!take_for(number, FaultEvent::kHoldOver)) return;
  deliver();
  take(FaultEvent::kDelivered);
  if (is_context_gone) note_context_gone();
  call_monitor();
}

void begin(Milliseconds hold_time, DriverResult known_error) {
  const std::scoped_lock lock(fault.mutex);
  if (!take(FaultEvent::kFault)) return;
  error = known_error;
  is_context_gone = false;
  is_gpu_stopped = known_error == kSuccess;
  if (is_gpu_stopped) expect_error(kSuccess);
  fault.number++;
  fault.start = now();
  fault.terms = {.duration = hold_time, .is_read = fault.terms.is_read};
  describe_hold(is_gpu_stopped ? kUnknownReason : protocol::Text{}, false);
  if (start_thread(follow_fault, "warpsight-fault")) return;
  if (is_gpu_stopped.exchange(false)) stop_faulted_channels();
  for (const FaultEvent event : {FaultEvent::kReported, FaultEvent::kHoldOver, FaultEvent::kDelivered}) take(event);
}

}  // namespace

void begin_fault(Milliseconds hold_time) { begin(hold_time, kSuccess); }

void note_lasting_error(DriverResult result, bool is_wanted) {
  if (error != kSuccess) return;
  const std::scoped_lock lock(fault.mutex);
  if (is_held() || error.exchange(translated(result)) != kSuccess) return;
  // A fault that the driver does not wait at, such as a copy's, has ended the context: there is nothing to hold. After
  // a reset the driver may still repeat the old error.
  if (is_wanted && state == FaultState::kClear && error != fault.earlier_error) begin(0, error);
}

void note_context_gone() {
  const std::scoped_lock lock(fault.mutex);
  is_context_gone = true;
  take(FaultEvent::kContextGone);
  if (state != FaultState::kClear) return;
  if (error != kSuccess) fault.earlier_error = error.exchange(kSuccess);
  fault.reason = {};
}

bool is_held() { return is_gpu_stopped; }
bool is_delivering() { return state == FaultState::kDelivering; }

bool is_fault_in_hand() {
  const FaultState present = state.load(std::memory_order_relaxed);
  return present != FaultState::kClear && present != FaultState::kFailed;
}

DriverResult lasting_error() { return error; }
bool is_fault_known() { return is_fault_in_hand() || error != kSuccess; }

void describe_hold(const protocol::Text& reason, bool may_resume) {
  const std::scoped_lock lock(fault.mutex);
  fault.reason = reason;
  fault.may_resume = may_resume && (fault.terms.duration != 0 || is_debugged());
}

void set_hold_watched(bool is_watched) {
  const std::scoped_lock lock(fault.mutex);
  fault.terms.is_read = is_watched;
}

void release_hold() {
  const std::scoped_lock lock(fault.mutex);
  fault.terms.is_released = true;
}

bool resume_from_hold() {
  const std::scoped_lock lock(fault.mutex);
  if (!fault.may_resume || !take(FaultEvent::kResumed)) return false;
  is_gpu_stopped = false;
  fault.reason = {};
  unmark_faulted_channels();
  return true;
}

void describe_fault_state(protocol::Status& status) {
  const std::scoped_lock lock(fault.mutex);
  status.lasting_error = error;
  status.hold_reason = fault.reason;
  if (!is_held()) return;
  status.is_held = 1;
  status.may_resume = fault.may_resume ? 1 : 0;
  const Milliseconds left = std::max<Milliseconds>(fault.start + fault.terms.duration - now() + 999, 0);
  status.hold_seconds_left =
      fault.terms.duration == HoldTerms::kNoLimit || is_debugged() ? -1 : static_cast<std::int32_t>(left / 1000);
  status.is_only_reported = fault.terms.duration == 0 && !is_debugged() ? 1 : 0;
}

void forget_fault_after_fork() {
  fault = {};
  state = FaultState::kClear;
  is_gpu_stopped = false;
  error = kSuccess;
}

}  // namespace warpsight::agent
