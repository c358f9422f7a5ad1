#include "agent/lifecycle.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "agent/attach/api_errors.h"
#include "agent/attach/debugger_library.h"
#include "agent/attach/engine_session.h"
#include "agent/attach/exit_guard.h"
#include "agent/attach/host_service.h"
#include "agent/attach/monitor_call.h"
#include "agent/attach/preemption.h"
#include "agent/attach/service.h"
#include "agent/attach/start_gate.h"
#include "agent/attach/tool_callbacks.h"
#include "agent/check/closing.h"
#include "agent/faults/driver_objects.h"
#include "agent/faults/exceptions.h"
#include "agent/faults/fatal_pages.h"
#include "agent/faults/fault_policy.h"
#include "agent/faults/fault_route.h"
#include "agent/faults/missed_faults.h"
#include "agent/intercept/contexts.h"
#include "agent/protocol/environment.h"
#include "agent/recorder/hang_watch.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/work_watch.h"
#include "agent/support/fork_guard.h"
#include "agent/support/helper.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

constinit Mutex starting;
constinit bool is_prepared = false;
constinit std::atomic<bool> active = false;

// The child has none of our threads, and must not keep the parent's sockets open.
void reset_after_fork() {
  forget_fork_guards_after_fork();
  starting = {};
  active = false;
  forget_service_after_fork();
  forget_engine_after_fork();
  forget_contexts_after_fork();
  forget_fatal_pages_after_fork();
  forget_exceptions_after_fork();
  forget_missed_faults_after_fork();
  forget_fault_after_fork();
  forget_start_gate_after_fork();
  forget_api_errors_after_fork();
  forget_host_reading_after_fork();
  forget_hang_after_fork();
  stop_following_work_after_fork();
  forget_driver_objects_after_fork();
  forget_work_watch_after_fork();
  forget_preemption_after_fork();
  stop_checks_after_fork();
}

// pthread_atfork is a stub that calls this, and would keep a program that uses musl from loading the agent.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] int __register_atfork(void (*)(), void (*)(), void (*)(), void*);
void follow_forks() {
  if (__register_atfork != nullptr) __register_atfork(await_fork_guards, allow_fork_guards, reset_after_fork, nullptr);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace

bool is_switched_off() {
  const char* value = std::getenv(protocol::kSwitchVariable);
  return value != nullptr && std::strcmp(value, "0") == 0;
}

bool is_active() { return active; }

void before_cuda_starts() {
  if (active) return;
  const std::scoped_lock lock(starting);
  if (!is_prepared) start_log(std::getenv(protocol::kLogVariable));
  write_log(LogLevel::kInfo, is_switched_off() ? "cuInit: switched off by NSIGHT_CUDA_DEBUGGER=0" : "cuInit");
  if (is_switched_off()) return;
  if (!std::exchange(is_prepared, true)) {
    find_helper();
    choose_fault_policy();
    follow_forks();
    wait_at_start_gate();
  }
  start_service();  // cuInit can take seconds, in which the process would seem to have lost its agent.
}

void after_cuda_failed_to_start() {
  const std::scoped_lock lock(starting);
  if (is_prepared && !active && !has_engine()) stop_service();
}

void after_cuda_started() {
  const std::scoped_lock lock(starting);
  if (!is_prepared || active.exchange(true)) return;
  share_tool_callbacks();
  arm_fault_policy();
  start_following_work(false);
  start_checks();
  if (has_engine()) watch_fatal_pages();
  call_monitor();
  guard_exit();
}

void start_in_running_program() {
  const std::scoped_lock lock(starting);
  is_prepared = active = true;
  leave_faults_to_program();
  share_tool_callbacks();
  start_following_work(true);
  follow_forks();
  {
    const ForkGuard guard;
    guard_debugger_library(dlopen("libcudadebugger.so.1", RTLD_LAZY));
  }
  guard_exit();
  start_service();
}

}  // namespace warpsight::agent
