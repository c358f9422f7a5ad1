#include "client/target/release.h"

#include "base/failure.h"
#include "client/target/open_target.h"
#include "os/process/agent_link.h"
#include "os/process/diagnosis.h"

namespace warpsight {

Released release_process(pid_t pid) {
  const auto [process, status] = require_agent(pid);
  const bool is_waiting = status.is_waiting_for_debugger != 0;
  const bool is_hung = status.is_held_for_hang != 0;
  if (status.is_held == 0 && !is_waiting && !is_hung)
    fail("process {} is not held; 'warpsight ps' shows those that are", process.pid);
  if (status.may_resume != 0 && !is_hung) {
    LiveSession session(process.pid, kDefaultTimeout);
    session.resume_from_hold();
    session.leave();
    return Released::kFromBreakpoint;
  }
  const auto reply = ask_agent(process.pid, protocol::Operation::kEndHold);
  if (!reply || reply->refusal != protocol::Refusal::kNone)
    fail("process {} is no longer held, or a debugger has it", process.pid);
  return is_hung ? Released::kFromHang : is_waiting ? Released::kFromStartGate : Released::kToItsError;
}

}  // namespace warpsight
