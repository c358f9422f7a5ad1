#include "agent/attach/engine_session.h"

#include <unistd.h>

#include <atomic>
#include <mutex>

#include "agent/attach/api_errors.h"
#include "agent/attach/call_gate.h"
#include "agent/attach/context_gate.h"
#include "agent/attach/debugger_library.h"
#include "agent/attach/exit_guard.h"
#include "agent/attach/monitor_call.h"
#include "agent/attach/ptracer.h"
#include "agent/attach/service.h"
#include "agent/attach/start_gate.h"
#include "agent/attach/tool_callbacks.h"
#include "agent/check/closing.h"
#include "agent/faults/channels.h"
#include "agent/faults/error_codes.h"
#include "agent/faults/fatal_pages.h"
#include "agent/faults/fault_policy.h"
#include "agent/faults/fault_route.h"
#include "agent/intercept/contexts.h"
#include "agent/intercept/driver.h"
#include "agent/support/fork_guard.h"
#include "agent/support/helper.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

using protocol::Attachment;
using protocol::Operation;
using protocol::Refusal;

constexpr int kMostRecoveries = 3;
constexpr Milliseconds kErrorTimeout = 20;
constexpr Milliseconds kContextsTimeout = 3'000;
constexpr Milliseconds kLongestReading = 30'000;

constinit std::atomic<int> connection = -1;
constinit std::atomic<pid_t> engine_pid = 0;
constinit std::atomic<Attachment> attachment = Attachment::kDetached;
constinit int recoveries = 0;
constinit std::atomic<bool> debugged = false;
constinit std::atomic<Milliseconds> reading_start = 0;
constinit Mutex notices;  // Held while a notice is sent, so that the connection stays open.

// The driver never completes an attach to a context that has failed.
bool has_failed_context() {
  if (is_delivering()) return true;
  if (is_held()) return false;
  if (lasting_error() == kSuccess) {
    if (const DriverResult error = find_context_error(kErrorTimeout); error != kSuccess)
      note_lasting_error(error, false);
  }
  return !is_held() && lasting_error() != kSuccess;
}

void note_fault(const protocol::AgentRequest& request) {
  if (has_failed_context()) return;
  if (request.context != 0) mark_faulted_channels(pointer_to(request.context));
  hold_after_fault();
  if (request.value != 0) expect_error(static_cast<DriverResult>(request.value));
}

// It ends as attaching, whether or not they have become steady.
void await_steady_contexts() {
  wait_for(kContextsTimeout, [] {
    attachment = Attachment::kAttaching;
    if (is_held() || are_contexts_steady()) return true;
    attachment = Attachment::kDetached;
    return false;
  });
  attachment = Attachment::kAttaching;
}

Refusal begin_attach(std::uint32_t revision, bool is_early) {
  if (!is_early && !is_driver_ready()) return Refusal::kNotNow;
  if (!is_early && has_failed_context()) return Refusal::kContextFailed;
  reading_start = now();
  await_steady_contexts();
  if (!is_early && !begin_debugger_callbacks()) {
    attachment = Attachment::kDetached;
    return Refusal::kProfiled;
  }
  note_attach_began();
  if (!is_early) watch_fatal_pages();
  write_driver_variable("cudbgApiClientPid", engine_pid);
  write_driver_variable("cudbgApiClientRevision", revision);
  write_driver_variable("cudbgSessionId", 0);
  write_driver_variable("cudbgDebuggerCapabilities", protocol::kDebuggerCapabilities);
  constexpr std::uint32_t kLateAttach = 2;
  const ForkGuard guard;  // The driver starts libcudadebugger, which registers exit handlers.
  if (!is_early) call_driver("cudbgApiInit", kLateAttach);
  return Refusal::kNone;
}

void finish_detach() {
  for (const char* name : {"cudbgDebuggerCapabilities", "cudbgDebuggerInitialized", "cudbgIpcFlag"})
    write_driver_variable(name, 0);
  note_debugger_detached();
  attachment = Attachment::kDetached;
  recoveries = 0;
  open_call_gate();
}

void set_debugged(bool value) {
  const std::scoped_lock lock(notices);
  reading_start = now();
  debugged = value;
  if (!value) catch_api_errors(false);
}

void answer(const protocol::AgentRequest& request) {
  Refusal refusal = Refusal::kNone;
  std::uint32_t value = 0;
  switch (request.operation) {
    case Operation::kBeginAttach:
      value = claim_start_gate() ? 1 : 0;
      refusal = begin_attach(request.value, value != 0);
      break;
    case Operation::kFinishAttach:
      write_driver_variable("cudbgIpcFlag", 1);
      attachment = Attachment::kAttached;
      break;
    case Operation::kBeginDetach:
      if (is_at_start_gate()) break;
      call_driver("cudbgApiDetach");
      value = read_driver_variable("cudbgResumeForAttachDetach");
      break;
    case Operation::kFinishDetach: finish_detach(); break;
    case Operation::kHoldCalls:
      if (request.value == 0) open_call_gate();
      value = request.value != 0 && close_call_gate() ? 1 : 0;
      break;
    case Operation::kGiveRights: name_as_ptracer(engine_pid); break;
    case Operation::kFaultSeen: note_fault(request); break;
    case Operation::kSetWatched: set_hold_watched(request.value != 0); break;
    case Operation::kResumeFromHold: refusal = resume_from_hold() ? Refusal::kNone : Refusal::kNotNow; break;
    case Operation::kSetDebugged:
      if (request.value == 0 && !release_start_gate() && is_held() && !resume_from_hold()) release_hold();
      set_debugged(request.value != 0);
      break;
    case Operation::kCatchApiErrors:
      if (!catch_api_errors((request.value & protocol::kCatchesApiErrors) != 0)) refusal = Refusal::kNotNow;
      if ((request.value & protocol::kCatchesNans) != 0 && !start_nan_check()) refusal = Refusal::kBusy;
      break;
    case Operation::kLetHostGo:
      open_start_gate();
      let_failed_call_return();
      break;
    default: refusal = Refusal::kNotNow;
  }
  send_reply(connection, refusal, value);
  if (request.operation == Operation::kSetDebugged || request.operation == Operation::kResumeFromHold) call_monitor();
}

bool ask_for_api(std::uint32_t& revision) {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  const ForkGuard guard;  // The first time, the driver loads libcudadebugger on this thread.
  return call_driver("cudbgGetAPIVersion", &major, &minor, &revision) == kSuccess;
}

void serve_engine() {
  std::uint32_t revision = 0;
  // Asking before cuInit makes that hang, once a debugger is attached.
  const bool has_api = is_at_start_gate() || ask_for_api(revision);
  send_reply(connection, has_api ? Refusal::kNone : Refusal::kNoDebuggerApi, revision);
  for (protocol::AgentRequest request; has_api && receive_request(connection, request);) answer(request);

  restore_ptracer();
  open_call_gate();
  const bool has_died_attached = attachment.exchange(Attachment::kDetached) != Attachment::kDetached;
  // The driver crashes the program if it sends an event to an engine that is gone.
  if (has_died_attached) write_driver_variable("cudbgIpcFlag", 0);
  // A held GPU is meant to stay stopped, and the hold has its own deadline.
  const bool needs_recovery =
      has_died_attached && !is_fault_known() && !is_at_start_gate() && recoveries++ < kMostRecoveries;
  set_hold_watched(false);
  set_debugged(false);
  leave_start_gate();
  notices.lock();
  close(connection.exchange(-1));
  notices.unlock();
  if (needs_recovery) start_recovery_engine();
  call_monitor();
  if (catches_faults() && !is_fault_in_hand()) restore_error_barriers();
}

}  // namespace

Refusal begin_engine_session(int new_connection, pid_t engine) {
  if (is_exiting() && !is_held()) return Refusal::kExiting;
  // The engine before this one may have only just gone.
  if (!wait_for(200, [] { return !has_engine(); })) return Refusal::kBusy;
  engine_pid = engine;
  connection = new_connection;
  if (start_thread(serve_engine, "warpsight-link")) return Refusal::kNone;
  connection = -1;
  return Refusal::kNotNow;
}

bool has_engine() { return connection >= 0; }
Attachment attachment_phase() { return attachment; }
bool is_debugged() { return debugged; }

bool is_being_read() {
  return attachment != Attachment::kDetached && !debugged && now() - reading_start < kLongestReading;
}

void send_notice() {
  const std::scoped_lock lock(notices);
  if (has_engine()) send_reply(connection, Refusal::kNone, 0, true);
}

void notify_debugger() {
  if (debugged) send_notice();
}

void describe_attachment(protocol::Status& status) {
  status.is_driver_ready = is_driver_ready() ? 1 : 0;
  status.attachment = attachment;
  status.engine_pid = has_engine() ? engine_pid.load() : 0;
}

void forget_engine_after_fork() {
  if (const int socket = connection.exchange(-1); socket >= 0) close(socket);
  attachment = Attachment::kDetached;
  debugged = false;
  notices = {};
  forget_context_changes_after_fork();
  open_call_gate();
}

}  // namespace warpsight::agent
