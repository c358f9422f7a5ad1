#include "agent/attach/context_gate.h"

#include <atomic>

#include "agent/attach/engine_session.h"
#include "agent/faults/fault_route.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

// The program must not wait for an engine that has stalled.
constexpr Milliseconds kLongestWait = 10'000;
// A call that takes longer is taken to wait for a stuck GPU, which is what the attach has come for.
constexpr Milliseconds kLongestChange = 2'000;
// After a reset most programs make their next context at once, and an attach needs one.
constexpr Milliseconds kTimeForNextContext = 500;

constinit std::atomic<int> changes = 0;
constinit std::atomic<Milliseconds> last_start = 0;
constinit std::atomic<Milliseconds> next_context_due = 0;

}  // namespace

// Each side first shows itself and then looks for the other, so they cannot both go ahead.
ContextChange::ContextChange(bool may_destroy) : may_destroy_(may_destroy) {
  const Milliseconds end = now() + kLongestWait;
  for (;; nap()) {
    last_start = now();
    changes++;
    if (!is_being_read() || is_fault_in_hand() || now() >= end) return;
    changes--;
  }
}

ContextChange::~ContextChange() {
  next_context_due = may_destroy_ ? now() + kTimeForNextContext : 0;
  changes--;
}

bool are_contexts_steady() { return changes > 0 ? now() - last_start >= kLongestChange : now() >= next_context_due; }

void forget_context_changes_after_fork() { changes = 0; }

}  // namespace warpsight::agent
