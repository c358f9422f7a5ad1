#include "host/diagnosis.h"

#include <unistd.h>

#include "base/failure.h"
#include "host/agent_link.h"
#include "protocol/environment.h"

namespace warpsight {
namespace {

constexpr std::string_view kStartIt = "start it with 'warpsight run -- COMMAND', or after 'eval \"$(warpsight env)\"'";

Obstacle other_user(const Process& process) {
  if (geteuid() == 0) {
    return {"other-user", std::format("belongs to {}, and root lacks CAP_SYS_PTRACE here", process.user_name()),
            "run warpsight as that user"};
  }
  return {"other-user", "belongs to " + process.user_name(), "run warpsight as that user or as root"};
}

Obstacle not_started() {
  return {"cuda-not-started", "has loaded the driver but has no CUDA context yet", "try again once it uses the GPU"};
}

Obstacle why_no_socket(const Process& process, Libraries libraries) {
  if (!libraries.has_driver) {
    return {"no-cuda", libraries.has_agent ? "does not use CUDA, or not yet" : "does not use CUDA, and has no agent",
            "if it is a launcher, choose one of its children from 'warpsight ps'"};
  }
  if (!libraries.has_agent) return {"no-agent", "was started without the agent", std::string(kStartIt)};
  if (start_variable(process.pid, protocol::kSwitchVariable) == "0") {
    return {"switched-off", "has the agent switched off by NSIGHT_CUDA_DEBUGGER=0",
            "restart it with NSIGHT_CUDA_DEBUGGER=1"};
  }
  if (!shares_namespace(process.pid, "pid") || !shares_namespace(process.pid, "net")) {
    return {"other-namespace", "is in another container or network namespace", "run warpsight inside it"};
  }
  if (has_gpu_open(process.pid)) {
    return {"agent-inactive",
            "has a GPU open but no active agent: it is a fork of a CUDA process, or switched the agent off",
            "choose the process that started CUDA from 'warpsight ps'"};
  }
  return not_started();
}

}  // namespace

Diagnosis diagnose(const Process& process) {
  // An attach without rights over the process crashes it, so these come before any handshake.
  if (geteuid() != 0 && process.user != geteuid()) return other_user(process);
  const std::optional<Libraries> libraries = libraries_of(process.pid);
  if (!libraries && process.user != geteuid()) return other_user(process);
  if (!libraries) {
    return Obstacle{"not-dumpable",
                    "is not dumpable: it changed its user, has capabilities, or called prctl(PR_SET_DUMPABLE, 0)",
                    "run warpsight as root"};
  }
  try {
    if (!AgentLink::connect(process.pid)) return why_no_socket(process, *libraries);
  } catch (const Failure& failure) {
    return Obstacle{"socket-taken", "has lost its agent's socket to another process", failure.what()};
  }
  if (process.is_stopped()) {
    return Obstacle{"stopped", "is stopped, by a signal or a debugger, and so is its agent",
                    std::format("let it run, with 'kill -CONT {}' or the debugger's continue", process.pid)};
  }
  const std::optional<protocol::Reply> reply = ask_agent(process.pid, protocol::Operation::kStatus);
  if (!reply)
    return Obstacle{"no-answer", "has an agent that does not answer; it may be ending, or frozen", "try again"};
  if (reply->refusal == protocol::Refusal::kOtherUser) return other_user(process);
  if (reply->refusal != protocol::Refusal::kNone) {
    return Obstacle{"agent-version", "has an agent of another version",
                    "use the warpsight that started it, or restart it with this one"};
  }
  if (reply->status.is_driver_ready == 0 && reply->status.is_waiting_for_debugger == 0) return not_started();
  return reply->status;
}

std::pair<Process, protocol::Status> require_agent(pid_t pid) {
  const std::optional<Process> process = find_process(pid);
  if (!process)
    fail("there is no process {}: it has ended, or is on another machine; 'warpsight ps' lists the CUDA processes",
         pid);
  const Diagnosis diagnosis = diagnose(*process);
  if (const auto* obstacle = std::get_if<Obstacle>(&diagnosis)) {
    fail("process {} {} [{}]; {}", process->pid, obstacle->cause, obstacle->code, obstacle->fix);
  }
  return {*process, std::get<protocol::Status>(diagnosis)};
}

}  // namespace warpsight
