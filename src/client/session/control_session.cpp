#include "client/session/control_session.h"

#include <csignal>

#include "base/failure.h"
#include "os/process/agent_link.h"

namespace warpsight {

ControlSession::ControlSession(pid_t pid, std::chrono::milliseconds timeout) : LiveSession(pid, timeout) {
  link().call<void>(EngineRequest::kTakeControl);
  link().set_deadline(Deadline::max());
}

std::vector<Module> ControlSession::modules() {
  code_revision_ = link().call<std::uint32_t>(EngineRequest::kCodeRevision);
  return LiveSession::modules();
}

std::optional<std::string> ControlSession::probe() {
  try {
    link().call<std::uint32_t>(EngineRequest::kCodeRevision);
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

void ControlSession::set_breakpoints(const std::set<CodeSite>& sites) {
  if (sites == breakpoints_) return;
  breakpoints_ = {CodeSite{}};  // If the call fails, some are set and some are not.
  link().call<void>(EngineRequest::kSetBreakpoints, std::vector(sites.begin(), sites.end()));
  breakpoints_ = sites;
}

void ControlSession::catch_on_host(HostCatches wanted) {
  link().call<void>(EngineRequest::kCatchApiErrors,
                    (wanted.api_errors ? protocol::kCatchesApiErrors : 0) | (wanted.nans ? protocol::kCatchesNans : 0));
}

void ControlSession::resume(bool stops_at_loads) {
  link().call<void>(EngineRequest::kResume, stops_at_loads, code_revision_);
}

TargetEvent ControlSession::wait() {
  auto event = link().call<TargetEvent>(EngineRequest::kWait);
  if (event.kind == TargetEvent::Kind::kStopped || event.kind == TargetEvent::Kind::kApiError) read_devices();
  return event;
}

void ControlSession::pause() {
  link().call<void>(EngineRequest::kPause);
  read_devices();
}

void ControlSession::step(LaneRef lane, bool is_trap) {
  link().call<void>(EngineRequest::kStep, lane, is_trap);
  read_devices();
}

void ControlSession::run_until(const std::vector<WarpRef>& warps_of_one_sm, CodeAddress address) {
  link().call<void>(EngineRequest::kRunUntil, warps_of_one_sm, address);
  read_devices();
}

void ControlSession::write(LaneRef lane, Space space, std::uint64_t address, ByteView bytes) {
  link().call<void>(EngineRequest::kWrite, lane, space, address, bytes);
}

void ControlSession::write_register(LaneRef lane, Register target, std::uint32_t value) {
  link().call<void>(EngineRequest::kWriteRegister, lane, target, value);
}

void ControlSession::describe_fault(const std::string& summary, bool may_resume) {
  ask_agent(pid(), protocol::Operation::kDescribeHold, may_resume ? 1 : 0, summary);
}

void ControlSession::forgive_fault() {
  resume_from_hold();
  read_devices();
}

void ControlSession::detach() { leave(); }

void ControlSession::kill() {
  if (::kill(pid(), SIGKILL) != 0) fail_errno(std::format("cannot kill process {}", pid()));
}

}  // namespace warpsight
