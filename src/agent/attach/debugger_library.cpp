#include "agent/attach/debugger_library.h"

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "agent/attach/engine_session.h"
#include "agent/attach/exit_guard.h"
#include "agent/attach/legacy_backend.h"
#include "agent/attach/tool_callbacks.h"
#include "agent/intercept/driver.h"
#include "agent/support/fork_guard.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

extern "C" int __cxa_atexit(void (*)(void*), void*, void*) noexcept;  // NOLINT(bugprone-reserved-identifier)

namespace warpsight::agent {
namespace {

constexpr const char* kStartName = "InitializeInjection";
constexpr Milliseconds kTimeForEngineToLeave = 500;

struct ExitHandler {
  void (*function)(void*);
  void* argument;
};

constinit std::atomic<int (*)()> real_start = nullptr;
constinit Mutex starting_or_clearing;
constinit void (*clear)(void*) = nullptr;
constinit std::atomic<bool> is_stale = false;
constinit std::atomic<bool> has_lost_context = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local ExitHandler last_handler{};

int register_behind_guard(void (*function)(void*), void* argument, void* library) {
  auto* handler = static_cast<ExitHandler*>(std::malloc(sizeof(ExitHandler)));
  if (handler == nullptr) return -1;
  *handler = last_handler = {function, argument};
  const auto run = [](void* data) {
    const ExitHandler own = *static_cast<ExitHandler*>(data);
    std::free(data);
    is_stale = false;  // A runtime ends its contexts later in the exit, when the library may be gone.
    if (!has_lost_context) own.function(own.argument);
  };
  const ForkGuard guard;
  const int result = __cxa_atexit(run, handler, library);
  // An injected agent has no destructor on the main thread, so its guard must be the last handler.
  guard_exit();
  return result;
}

// The last thing that each start does is to give atexit the function that clears. Calling that twice does no harm.
int start() {
  const std::scoped_lock lock(starting_or_clearing);
  skip_waits_for_legacy_backend();
  begin_debugger_callbacks();
  is_stale = false;
  last_handler = {};
  const int has_started = real_start.load()();
  clear = has_started != 0 && last_handler.argument == nullptr ? last_handler.function : nullptr;
  return has_started;
}

}  // namespace

void guard_debugger_library(void* library) {
  const auto object = LoadedObject::opened_as(library);
  if (!object || !is_debugger_file(object->name())) return;
  redirect_import(object, "__cxa_atexit", reinterpret_cast<void*>(register_behind_guard));
  redirect_import(object, "dl_iterate_phdr", reinterpret_cast<void*>(iterate_objects));
  void* function = object->find_export(kStartName);
  if (function == nullptr || is_agents_own(function)) return;
  real_start = reinterpret_cast<int (*)()>(function);
  object->redirect_export(kStartName, reinterpret_cast<void*>(start));
}

void note_debugger_detached() {
  end_debugger_callbacks();
  is_stale = real_start != nullptr;
}

void clear_debuggers_contexts() {
  if (!is_stale) return;
  wait_for(kTimeForEngineToLeave, [] { return !has_engine(); });
  const std::scoped_lock lock(starting_or_clearing);
  if (is_stale && clear != nullptr) {
    write_log(LogLevel::kInfo, "clearing the debugger's record of the contexts");
    clear(nullptr);
  }
  is_stale = false;
}

void note_context_lost_to_debugger() { has_lost_context = true; }

}  // namespace warpsight::agent
