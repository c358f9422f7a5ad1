#include "agent/support/fork_guard.h"

#include <pthread.h>

#include <ctime>

namespace warpsight::agent {
namespace {

constexpr std::time_t kLongestWaitSeconds = 5;

// Guards read and a fork writes. Readers come first, so guards may nest.
constinit pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
[[gnu::tls_model("initial-exec")]] constinit thread_local int own_guards = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool has_lock_for_fork = false;

}  // namespace

// It fails only on the forking thread, in another library's fork handler.
ForkGuard::ForkGuard() : is_locked_(pthread_rwlock_rdlock(&lock) == 0) { own_guards += is_locked_ ? 1 : 0; }

// The child of a fork from inside a guard has a new lock, which it does not hold.
ForkGuard::~ForkGuard() {
  if (!is_locked_ || own_guards == 0) return;
  own_guards--;
  pthread_rwlock_unlock(&lock);
}

// The guarded call may itself be waiting for the forking thread, or be the one that forks.
void await_fork_guards() {
  timespec end{};
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_sec += kLongestWaitSeconds;
  has_lock_for_fork = own_guards == 0 && pthread_rwlock_timedwrlock(&lock, &end) == 0;
}

void allow_fork_guards() {
  if (has_lock_for_fork) pthread_rwlock_unlock(&lock);
}

void forget_fork_guards_after_fork() {
  lock = PTHREAD_RWLOCK_INITIALIZER;
  own_guards = 0;
}

}  // namespace warpsight::agent
