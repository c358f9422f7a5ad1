#include "agent/recorder/hang_watch.h"

#include <poll.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "agent/attach/engine_session.h"
#include "agent/attach/exit_guard.h"
#include "agent/attach/monitor_call.h"
#include "agent/faults/fault_policy.h"
#include "agent/faults/fault_route.h"
#include "agent/protocol/environment.h"
#include "agent/recorder/collectives.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/streams.h"
#include "agent/support/helper.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kLongest = 30L * 24 * 3600 * 1000;
// PyTorch's watchdog ends a job after 10 minutes.
constexpr Milliseconds kDefaultTimeout = 5L * 60 * 1000;
constexpr std::uint64_t kNever = ~std::uint64_t{0};

struct Policy {
  Milliseconds timeout = 0;
  Milliseconds hold_time = 0;
  bool kills = false;
};
constinit Policy policy;

constinit Mutex reporting;
constinit std::uint64_t reported_at_progress = kNever;
constinit std::atomic<Milliseconds> hold_end = 0;
constinit SpinLock text_lock;
constinit protocol::Text last_summary{};

void read_action() {
  const char* text = is_set(protocol::kOnHangVariable) ? std::getenv(protocol::kOnHangVariable) : "report";
  const std::string_view action = text;
  policy.kills = action == "kill";
  if (action == "hold") policy.hold_time = protocol::kDefaultHoldSeconds * 1000L;
  if (action.starts_with("hold=")) policy.hold_time = std::max(number_in(text + 5, kLongest / 1000), 0L) * 1000;
  if (action != "report" && !policy.kills && policy.hold_time == 0)
    say("%s must be report, kill, hold or hold=SECONDS; using report.", protocol::kOnHangVariable);
}

void report_once(Milliseconds waited) {
  const std::scoped_lock guard(reporting);
  const std::uint64_t progress = workload().progress;
  if (progress == reported_at_progress) return;
  reported_at_progress = progress;
  describe_hang({"a hang"});
  say("process %d has GPU work queued, and none has been seen to finish for %g s.", getpid(),
      static_cast<double>(waited) / 1000);
  await_report(start_hang_report());
}

void watch() {
  const Milliseconds interval = std::clamp<Milliseconds>(policy.timeout / 10, 5, 1000);
  std::uint64_t progress = 0;
  std::uint64_t handled_progress = kNever;
  for (Milliseconds since = now();; poll(nullptr, 0, static_cast<int>(interval))) {
    const bool is_stopped_by_us = has_engine() || is_fault_in_hand() || is_exiting();
    if (!is_stopped_by_us) refresh_progress_within(interval);
    const Workload work = workload();
    if (is_stopped_by_us || !work.is_pending || work.progress != progress) since = now();
    progress = work.progress;
    if (now() - since < policy.timeout || progress == handled_progress) continue;
    handled_progress = progress;
    report_once(policy.timeout);
    if (policy.kills) end_program("its GPU work hangs, and --on-hang is kill");
    if (policy.hold_time > 0) hold_threads(policy.hold_time);
  }
}

// It asks the driver nothing while the program itself sees its work finish, so a healthy program pays nothing. An idle
// GPU counts only in a rank of a job, for which other ranks may be waiting.
void watch_unattended() {
  constexpr int kMostLines = 3;
  const Milliseconds interval = std::max<Milliseconds>(policy.timeout / 30, 1);
  std::uint64_t progress = 0;
  std::uint64_t handled_progress = kNever;
  int saved = 0;
  for (Milliseconds since = now();; poll(nullptr, 0, static_cast<int>(interval))) {
    const bool is_stopped_by_us = has_engine() || is_fault_in_hand() || is_exiting() || lasting_error() != kSuccess;
    if (!is_stopped_by_us && now() - since >= 2 * interval) refresh_progress_within(interval);
    const Workload work = workload();
    if (is_stopped_by_us || work.progress != progress) since = now();
    progress = work.progress;
    const bool is_rank = has_communicator();
    if (!work.is_pending && !is_rank) since = std::max(since, now() - interval);
    if (now() - since < policy.timeout || progress == handled_progress) continue;
    handled_progress = progress;
    const std::scoped_lock guard(reporting);
    await_report(start_stall_report(saved++ >= kMostLines));
  }
}

}  // namespace

Milliseconds milliseconds_in(const char* variable, Milliseconds otherwise) {
  const long number = number_in_variable(variable, kLongest, "a number of milliseconds, up to 30 days");
  return number < 0 ? otherwise : number;
}

bool start_hang_watch() {
  policy.timeout = milliseconds_in(protocol::kHangTimeoutVariable, -1);
  if (policy.timeout < 0) {
    policy.timeout = milliseconds_in(protocol::kDefaultHangTimeVariable, kDefaultTimeout);
    if (catches_faults() && is_recording()) start_thread(watch_unattended, "warpsight-hang");
    return false;
  }
  if (policy.timeout == 0) return false;
  read_action();
  if (start_thread(watch, "warpsight-hang")) return true;
  say("hangs of process %d will not be reported: no thread could be started.", getpid());
  return false;
}

void report_before_queue_fills(Milliseconds waited) {
  report_once(waited);
  say("the launch queue of process %d may now fill, and its GPU then cannot be read until the work moves.", getpid());
}

void hold_threads(Milliseconds time) {
  hold_end = now() + time;
  say("process %d is held for %ld s; 'warpsight attach %d' debugs it, and 'warpsight release %d' lets it go on.",
      getpid(), time / 1000, getpid(), getpid());
  call_monitor();
  while (hold_end != 0 && (now() < hold_end || is_debugged())) nap();
  hold_end = 0;
  call_monitor();
}

void wait_while_held_for_hang() {
  while (hold_end.load(std::memory_order_relaxed) != 0) nap();
}

bool release_hang_hold() { return hold_end.exchange(0) != 0; }

void describe_hang(const protocol::Text& summary) {
  const std::scoped_lock guard(text_lock);
  last_summary = summary;
}

protocol::Text hang_summary() {
  const std::scoped_lock guard(text_lock);
  return last_summary;
}

void describe_hang_state(protocol::Status& status) {
  const Milliseconds end = hold_end;
  if (end == 0 || status.is_held != 0) return;
  const std::scoped_lock guard(text_lock);
  status.is_held_for_hang = 1;
  status.may_resume = 1;
  status.hold_reason = last_summary;
  status.hold_seconds_left = is_debugged() ? -1 : static_cast<std::int32_t>(std::max(end - now() + 999, 0L) / 1000);
}

void forget_hang_after_fork() { hold_end = 0; }

}  // namespace warpsight::agent
