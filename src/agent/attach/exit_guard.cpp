#include "agent/attach/exit_guard.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "agent/attach/engine_session.h"
#include "agent/check/closing.h"
#include "agent/faults/fault_route.h"
#include "agent/faults/wait_guard.h"
#include "agent/intercept/loaded_object.h"
#include "agent/lifecycle.h"
#include "agent/support/fork_guard.h"
#include "agent/support/system.h"

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's entries for destructors.
extern "C" [[gnu::weak]] int __cxa_thread_atexit_impl(void (*)(void*), void*, void*);
extern "C" int __cxa_atexit(void (*)(void*), void*, void*) noexcept;
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;
// NOLINTEND(bugprone-reserved-identifier)

namespace warpsight::agent {
namespace {

constexpr Milliseconds kUsualExit = 2'000;
constexpr Milliseconds kEngineTimeout = 15'000;

constinit std::atomic<Milliseconds> exit_start = -kUsualExit;
constinit std::atomic<bool> has_given_up = false;
constinit std::atomic<bool> has_debugger_lost_context = false;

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

struct ExitHandler {
  void (*function)(void*);
  void* argument;
};

int register_behind_guard(void (*function)(void*), void* argument, void* library) {
  auto* handler = static_cast<ExitHandler*>(std::malloc(sizeof(ExitHandler)));
  if (handler == nullptr) return -1;
  *handler = {function, argument};
  const auto run = [](void* data) {
    const ExitHandler own = *static_cast<ExitHandler*>(data);
    std::free(data);
    if (!has_debugger_lost_context) own.function(own.argument);
  };
  const ForkGuard guard;
  const int result = __cxa_atexit(run, handler, library);
  // An injected agent has no destructor on the main thread, so its guard must be the last handler.
  guard_exit();
  return result;
}

}  // namespace

void guard_debugger_library(void* library) {
  const auto object = LoadedObject::opened_as(library);
  if (!object || !is_debugger_file(object->name())) return;
  redirect_import(object, "__cxa_atexit", reinterpret_cast<void*>(register_behind_guard));
  redirect_import(object, "dl_iterate_phdr", reinterpret_cast<void*>(iterate_objects));
}

void note_context_lost_to_debugger() { has_debugger_lost_context = true; }

void guard_exit() {
  const ForkGuard guard;
  std::atexit(before_exit);
}

bool is_exiting() { return now() - exit_start < kUsualExit; }

}  // namespace warpsight::agent
