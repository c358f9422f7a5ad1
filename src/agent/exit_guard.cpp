#include "agent/exit_guard.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "agent/engine_session.h"
#include "agent/lifecycle.h"
#include "agent/system.h"
#include "agent/wait_guard.h"

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's entry for the destructors of thread-local objects.
extern "C" int __cxa_thread_atexit_impl(void (*)(void*), void*, void*);
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;
// NOLINTEND(bugprone-reserved-identifier)

namespace warpsight::agent {
namespace {

constexpr Milliseconds kUsualExit = 2'000;
constexpr Milliseconds kEnginePatience = 15'000;

constinit std::atomic<Milliseconds> exit_start = -kUsualExit;
constinit std::atomic<bool> has_given_up = false;

void before_exit() {
  if (!is_active() && !has_engine()) return;
  exit_start = now();
  wait_for_pending_fault();
  if (has_given_up || !has_engine()) return;
  exit_start = now();
  notify_debugger();
  has_given_up = !wait_for(kEnginePatience, [] { return !has_engine(); });
  exit_start = now();
  wait_for_pending_fault();
}

// The exiting thread's destructors run before every exit handler, however late that was registered. This covers the
// main thread, and guard_exit the others.
[[gnu::constructor]] void guard_main_threads_exit() {
  if (syscall(SYS_gettid) != getpid()) return;  // The thread that injects the agent ends, and the program does not.
  __cxa_thread_atexit_impl([](void*) { before_exit(); }, nullptr, static_cast<void*>(&__dso_handle));
}

}  // namespace

void guard_exit() { std::atexit(before_exit); }

bool is_exiting() { return now() - exit_start < kUsualExit; }

}  // namespace warpsight::agent
