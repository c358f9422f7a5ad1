#include "agent/attach/call_gate.h"

#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

// The program must not wait for an engine that has stalled.
constexpr Milliseconds kLongestClosing = 10'000;
// A call that was this old when the attach began waits for a stuck GPU, and would not drain.
constexpr Milliseconds kStuckCallAge = 450;
constexpr Milliseconds kTimeForUnseenCalls = 100;

constinit std::atomic<bool> has_unseen_calls = false;
constinit std::atomic<Milliseconds> closed_until = 0;
constinit std::atomic<Milliseconds> attach_start = 0;

[[gnu::cold, gnu::noinline]] void wait_at_gate(CallingThread& thread) {
  while (coarse_now() < closed_until) {
    thread.gated_since = 0;
    while (coarse_now() < closed_until) sleep_microseconds(200);
    thread.gated_since = coarse_now();
  }
}

}  // namespace

// A driver call that is made inside another has passed the gate already.
GatedCall::GatedCall(CallingThread* thread, Milliseconds call_start)
    : thread_(thread != nullptr && thread->gated_since.load(std::memory_order_relaxed) == 0 ? thread : nullptr) {
  if (thread_ == nullptr) return;
  thread_->gated_since.store(call_start, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (closed_until.load(std::memory_order_relaxed) != 0) [[unlikely]]
    wait_at_gate(*thread_);
}

GatedCall::~GatedCall() {
  if (thread_ != nullptr) thread_->gated_since.store(0, std::memory_order_release);
}

void note_attach_began() { attach_start = coarse_now(); }

void note_unseen_calls() { has_unseen_calls = true; }

bool close_call_gate() {
  // A launch is spared a fence, so the mark of one that has just passed needs a moment to be seen.
  if (closed_until == 0) {
    closed_until = coarse_now() + kLongestClosing;
    sleep_microseconds(100);
  }
  if (coarse_now() - (closed_until - kLongestClosing) >= kTimeForUnseenCalls) has_unseen_calls = false;
  return !has_unseen_calls && !is_any_thread_gated_since(attach_start - kStuckCallAge);
}

void open_call_gate() { closed_until = 0; }

}  // namespace warpsight::agent
