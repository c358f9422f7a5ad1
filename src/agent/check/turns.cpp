#include "agent/check/turns.h"

#include <atomic>

#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

constinit std::atomic<int> sharers = 0;
constinit std::atomic<bool> is_wanted_alone = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local int own_turns = 0;

}  // namespace

SharedTurn::SharedTurn() {
  if (own_turns++ > 0) return;
  for (sharers++; is_wanted_alone; sharers++) {
    sharers--;
    while (is_wanted_alone) nap();
  }
}

SharedTurn::~SharedTurn() {
  if (--own_turns == 0) sharers--;
}

// It counts as a shared turn too, so that this thread's own calls pass.
SoleTurn::SoleTurn(Milliseconds timeout) {
  while (is_wanted_alone.exchange(true)) nap();
  if (own_turns++ == 0) sharers++;
  has_come_ = wait_for(timeout, [] { return sharers == 1; });
}

SoleTurn::~SoleTurn() {
  if (--own_turns == 0) sharers--;
  is_wanted_alone = false;
}

}  // namespace warpsight::agent
