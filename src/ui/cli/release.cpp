#include <format>

#include "base/failure.h"
#include "base/json_text.h"
#include "os/process/agent_link.h"
#include "os/process/diagnosis.h"
#include "ui/cli/support.h"

namespace warpsight::cli {

void release(pid_t pid, bool is_json) {
  const auto [process, status] = require_agent(pid);
  const bool is_waiting = status.is_waiting_for_debugger != 0;
  const bool is_hung = status.is_held_for_hang != 0;
  if (status.is_held == 0 && !is_waiting && !is_hung)
    fail("process {} is not held; 'warpsight ps' shows those that are", process.pid);
  const bool resumes = status.may_resume != 0;
  if (resumes && !is_hung) {
    LiveSession session(process.pid, kDefaultTimeout);
    session.resume_from_hold();
    session.leave();
  } else if (const auto reply = ask_agent(process.pid, protocol::Operation::kEndHold);
             !reply || reply->refusal != protocol::Refusal::kNone) {
    fail("process {} is no longer held, or a debugger has it", process.pid);
  }
  if (is_json)
    return print(
        json_text({{"schema", 1}, {"pid", process.pid}, {"outcome", resumes || is_waiting ? "resumed" : "error"}}));
  if (is_hung) return print(std::format("Process {} carries on.\n", process.pid));
  if (is_waiting) return print(std::format("Process {} starts CUDA without a debugger.\n", process.pid));
  print(
      std::format("Process {} {}.\n", process.pid, resumes ? "goes on from its brkpt" : "goes on with its CUDA error"));
}

}  // namespace warpsight::cli
