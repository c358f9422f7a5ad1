#include "agent/lifecycle.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "agent/api_errors.h"
#include "agent/contexts.h"
#include "agent/dump_route.h"
#include "agent/engine_session.h"
#include "agent/exit_guard.h"
#include "agent/fatal_pages.h"
#include "agent/fault_policy.h"
#include "agent/hang_watch.h"
#include "agent/helper.h"
#include "agent/hold.h"
#include "agent/host_service.h"
#include "agent/log.h"
#include "agent/recording.h"
#include "agent/service.h"
#include "agent/start_gate.h"
#include "agent/system.h"
#include "protocol/environment.h"

namespace warpsight::agent {
namespace {

constinit Mutex starting;
constinit bool is_prepared = false;
constinit std::atomic<bool> active = false;

// The child has none of our threads, and must not keep the parent's sockets open.
void reset_after_fork() {
  starting = {};
  active = false;
  forget_service_after_fork();
  forget_engine_after_fork();
  forget_contexts_after_fork();
  forget_fatal_pages_after_fork();
  forget_hold_after_fork();
  forget_start_gate_after_fork();
  forget_api_errors_after_fork();
  forget_host_reading_after_fork();
  forget_hang_after_fork();
  stop_following_work_after_fork();
  forget_dump();
}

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
  if (is_switched_off() || std::exchange(is_prepared, true)) return;
  find_helper();
  choose_fault_policy();
  pthread_atfork(nullptr, nullptr, reset_after_fork);
  if (wait_at_start_gate()) note_attach();
}

void after_cuda_started() {
  const std::scoped_lock lock(starting);
  if (!is_prepared || active.exchange(true)) return;
  arm_fault_policy();
  start_following_work(false);
  if (has_engine()) watch_fatal_pages();
  start_service();
  guard_exit();
}

void start_in_running_program() {
  const std::scoped_lock lock(starting);
  is_prepared = active = true;
  leave_faults_to_program();
  start_following_work(true);
  pthread_atfork(nullptr, nullptr, reset_after_fork);
  guard_exit();
  start_service();
}

}  // namespace warpsight::agent
