#include "agent/attach/exit_guard.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "agent/attach/engine_session.h"
#include "agent/check/closing.h"
#include "agent/faults/fault_route.h"
#include "agent/faults/wait_guard.h"
#include "agent/lifecycle.h"
#include "agent/support/fork_guard.h"
#include "agent/support/system.h"

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's entries for destructors.
extern "C" [[gnu::weak]] int __cxa_thread_atexit_impl(void (*)(void*), void*, void*);
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;
// NOLINTEND(bugprone-reserved-identifier)

namespace warpsight::agent {
namespace {

constexpr Milliseconds kUsualExit = 2'000;
constexpr Milliseconds kEngineTimeout = 15'000;

constinit std::atomic<Milliseconds> exit_start = -kUsualExit;
constinit std::atomic<bool> has_given_up = false;

// The context has failed during the handshake, which then never ends.
bool is_attach_hopeless() {
  return attachment_phase() == protocol::Attachment::kAttaching && lasting_error() != kSuccess;
}

void before_exit() {
  if (!is_active() && !has_engine()) return;
  check_before_exit();
  exit_start = now();
  wait_for_pending_fault();
  if (has_given_up || !has_engine() || is_attach_hopeless()) return;
  exit_start = now();
  notify_debugger();
  has_given_up = !wait_for(kEngineTimeout, [] { return !has_engine() || is_attach_hopeless(); });
  exit_start = now();
  wait_for_pending_fault();
}

// The exiting thread's destructors run before every exit handler, however late that was registered. This covers the
// main thread, and guard_exit the others.
[[gnu::constructor]] void guard_main_threads_exit() {
  if (syscall(SYS_gettid) != getpid()) return;      // The thread that injects the agent ends, and the program does not.
  if (__cxa_thread_atexit_impl == nullptr) return;  // The program uses musl, so it has no driver to guard.
  __cxa_thread_atexit_impl([](void*) { before_exit(); }, nullptr, static_cast<void*>(&__dso_handle));
}

}  // namespace

void guard_exit() {
  const ForkGuard guard;
  std::atexit(before_exit);
}

bool is_exiting() { return now() - exit_start < kUsualExit; }

}  // namespace warpsight::agent
