#include "agent/faults/missed_faults.h"

#include <poll.h>

#include <array>
#include <atomic>
#include <mutex>

#include "agent/attach/engine_session.h"
#include "agent/faults/fault_route.h"
#include "agent/intercept/driver.h"
#include "agent/support/helper.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

namespace rm = protocol::kernel_driver;

constexpr timespec kTimeToPreempt{.tv_sec = 1, .tv_nsec = 0};
constexpr Milliseconds kTimeToNoticeAssert = 2'000;

struct Preemptions {
  Mutex mutex;
  KernelEvent begun{rm::Event::kPreemptionBegun};
  KernelEvent complete{rm::Event::kPreemptionComplete};
  bool is_watched = false;
};
constinit Preemptions preemptions;
constinit std::atomic<Milliseconds> last_assertion = 0;  // 0 while none is watched.

bool has_debugger() { return has_engine() || does_driver_have_debugger(); }

void look_for_fault(const char* sign) {
  if (is_fault_known() || has_debugger()) return;
  write_log(LogLevel::kWarning, "the driver may have missed a fault: %s", sign);
  start_recovery_engine();
}

void follow_preemptions() {
  // A poll reads them in this order, so it never sees a completion before its beginning.
  std::array<pollfd, 2> events{
      {{preemptions.complete.descriptor(), POLLIN, 0}, {preemptions.begun.descriptor(), POLLIN, 0}}};
  const auto& [complete, begun] = events;
  for (bool is_incomplete = false;;) {
    const int count = ppoll(events.data(), events.size(), is_incomplete ? &kTimeToPreempt : nullptr, nullptr);
    if (count < 0) continue;
    if (((begun.revents | complete.revents) & ~POLLIN) != 0) return;  // The program has closed them, or lost its GPU.
    if (count == 0) look_for_fault("a preemption did not complete");
    // A debugger's own stop can lose its event too, and each engine would then call the next.
    is_incomplete = begun.revents != 0 && complete.revents == 0 && !has_debugger();
    if (is_incomplete) write_log(LogLevel::kDebug, "a preemption has begun");
  }
}

void follow_assertion() {
  while (!is_fault_known() && now() < last_assertion + kTimeToNoticeAssert) nap();
  last_assertion = 0;
  look_for_fault("it has printed an assertion, and not stopped at it");
}

}  // namespace

void watch_preemptions(const ComputeObject& source) {
  const std::scoped_lock lock(preemptions.mutex);
  // In this order, or every preemption could seem incomplete.
  if (!preemptions.complete.subscribe(source) || !preemptions.begun.subscribe(source))
    return write_log(LogLevel::kWarning, "the kernel driver will not announce this context's preemptions");
  if (!preemptions.is_watched) preemptions.is_watched = start_thread(follow_preemptions, "warpsight-stop");
}

void watch_printed_assertion() {
  if (last_assertion.exchange(now()) == 0) start_thread(follow_assertion, "warpsight-trap");
}

void forget_missed_faults_after_fork() {
  preemptions.begun.close();
  preemptions.complete.close();
  preemptions = {};
  last_assertion = 0;
}

}  // namespace warpsight::agent
