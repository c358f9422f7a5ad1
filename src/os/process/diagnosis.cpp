#include "os/process/diagnosis.h"

#include <unistd.h>

#include <algorithm>

#include "os/process/agent_link.h"
#include "os/process/cuda_use.h"
#include "os/process/machine.h"
#include "os/process/missing_agent.h"
#include "os/process/namespaces.h"
#include "os/process/process_environment.h"

namespace warpsight {
namespace {

std::string as_root(const Process& process) { return std::format("run 'sudo warpsight report {}'", process.pid); }

Obstacle other_user(const Process& process) {
  const std::string user = process.user_name();
  if (geteuid() == 0) {
    return {reason::kOtherUser, std::format("belongs to {}, and root lacks CAP_SYS_PTRACE here", user),
            std::format("run 'sudo -u \\#{} warpsight report {}'", process.user, process.pid)};
  }
  if (process.real_user == geteuid())
    return {reason::kSetuid, "is a setuid program that runs as " + user, as_root(process)};
  return {reason::kOtherUser, "belongs to " + user, as_root(process) + ", or the same as that user"};
}

Obstacle not_dumpable(const Process& process) {
  return {reason::kNotDumpable,
          "is not dumpable: it changed its user, has capabilities, or called prctl(PR_SET_DUMPABLE, 0)",
          as_root(process)};
}

Obstacle other_namespace(const Process& process) {
  return {reason::kOtherNamespace, "is in another container or network namespace",
          std::format("{} on the host, or 'warpsight report {}' inside", as_root(process), process.inner_pid)};
}

// The driver has one place for a tool, and its debugger needs that place.
std::optional<Obstacle> other_tool(const Process& process, const Libraries& libraries,
                                   const ProcessEnvironment& environment) {
  const auto restart_without = [](std::string_view what) {
    return std::format("restart it without {}, with 'warpsight run -- COMMAND'", what);
  };
  if (!libraries.tool.empty())
    return Obstacle{reason::kOtherTool, std::format("runs under {}", libraries.tool), restart_without("that tool")};
  if (const std::string library = environment["CUDA_INJECTION64_PATH"].value_or(""); !library.empty()) {
    return Obstacle{reason::kOtherTool, "has another CUDA tool in CUDA_INJECTION64_PATH: " + library,
                    restart_without("that variable")};
  }
  const std::optional<Process> tracer = process.tracer != 0 ? find_process(process.tracer) : std::nullopt;
  if (tracer && tracer->name.starts_with("cuda-gdb")) {
    return Obstacle{reason::kOtherTool, std::format("is being debugged by cuda-gdb, process {}", tracer->pid),
                    "give cuda-gdb the command 'detach'"};
  }
  return std::nullopt;
}

std::optional<Obstacle> mps_client(const Process& process, const ProcessEnvironment& environment,
                                   const std::vector<GpuUser>* known) {
  const std::string folder = environment["CUDA_MPS_PIPE_DIRECTORY"].value_or("/tmp/nvidia-mps");
  const std::filesystem::path base = proc_path(process.pid, folder.starts_with('/') ? "root" : "cwd");
  if (access(std::format("{}/{}/control", base.string(), folder).c_str(), F_OK) != 0) return std::nullopt;
  const std::vector<GpuUser> users = known != nullptr ? *known : NvmlQuery().answer().value_or(std::vector<GpuUser>());
  if (std::ranges::none_of(users, [&](const GpuUser& user) { return user.pid == process.pid && user.is_mps_client; }))
    return std::nullopt;
  return Obstacle{reason::kMpsClient, "is a client of the Multi-Process Service, and shares its context with others",
                  "restart it outside MPS, with 'CUDA_MPS_PIPE_DIRECTORY=/nonexistent warpsight run -- COMMAND'"};
}

// Another tool or service that has the GPU's debugger, which no agent could overcome.
std::optional<Obstacle> rival(const Process& process, const Libraries& libraries, const std::vector<GpuUser>* known) {
  if (!libraries.has_driver) return std::nullopt;
  const auto environment = ProcessEnvironment::at_start(process.pid);
  if (auto obstacle = other_tool(process, libraries, environment)) return obstacle;
  return mps_client(process, environment, known);
}

Obstacle why_no_socket(const Process& process, const Libraries& libraries) {
  if (auto obstacle = libraries.has_agent ? std::nullopt : executable_obstacle(process)) return *obstacle;
  if (!libraries.has_driver) {
    return {reason::kNoCuda,
            libraries.has_agent ? "does not use CUDA, or not yet" : "does not use CUDA, and has no agent",
            "if it is a launcher, choose one of its children from 'warpsight ps'"};
  }
  if (auto obstacle = libraries.has_agent ? switch_obstacle(process) : std::nullopt) return *obstacle;
  if (!is_within_reach(process.pid)) return other_namespace(process);
  const bool has_context = has_context_thread(process.pid);
  if (!libraries.has_agent && !has_context && is_plain_fork(process.pid) && has_context_thread(process.parent)) {
    return {reason::kForked, std::format("is a fork of CUDA process {}, with no context of its own", process.parent),
            std::format("run 'warpsight report {}'", process.parent)};
  }
  // An agent that is loaded but was not preloaded is left from an --inject that was cut short.
  if (!libraries.has_agent || (has_context && !ProcessEnvironment::now(process.pid).preloaded_agent()))
    return why_no_agent(process);
  if (has_context || has_gpu_open(process.pid)) {
    return {reason::kAgentInactive,
            "has a GPU open but no active agent: it is a fork of a CUDA process, or has closed the agent's socket",
            "choose the process that started CUDA from 'warpsight ps'"};
  }
  return cuda_not_started(process);
}

Diagnosis ask_for_status(const Process& process) {
  const std::optional<protocol::AgentReply> reply = ask_agent(process.pid, protocol::Operation::kStatus);
  if (!reply) {
    return Obstacle{reason::kNoAnswer, "has an agent that does not answer; it may be ending, or frozen",
                    std::format("try 'warpsight report {}' again", process.pid)};
  }
  if (reply->refusal == protocol::Refusal::kOtherUser) return other_user(process);
  if (reply->refusal != protocol::Refusal::kNone) {
    return Obstacle{reason::kAgentVersion, "has an agent of another version",
                    std::format("use the warpsight beside the agent that 'grep warpsight /proc/{}/maps' shows, or "
                                "restart it with this one",
                                process.pid)};
  }
  if (reply->status.is_driver_ready == 0 && reply->status.is_waiting_for_debugger == 0)
    return cuda_not_started(process);
  if (auto obstacle = ptrace_scope_obstacle()) return from_here(*obstacle);
  if (auto obstacle = device_obstacle()) return from_here(*obstacle);
  return reply->status;
}

}  // namespace

Obstacle cuda_not_started(const Process& process) {
  return {
      reason::kCudaNotStarted, "has loaded the driver but has no CUDA context yet",
      std::format("run 'warpsight report {}' once it uses the GPU; 'warpsight ps --watch' shows when", process.pid)};
}

Diagnosis diagnose(const Process& process, const std::vector<GpuUser>* gpu_users) {
  // An attach without rights over the process crashes it, so these come before any handshake.
  if (geteuid() != 0 && process.user != geteuid()) return other_user(process);
  const std::optional<Libraries> libraries = libraries_of(process.pid);
  if (!libraries) return process.user != geteuid() ? other_user(process) : not_dumpable(process);
  if (auto obstacle = rival(process, *libraries, gpu_users)) return *obstacle;
  try {
    if (!is_within_reach(process.pid) || !AgentLink::connect(process.pid)) {
      Obstacle obstacle = why_no_socket(process, *libraries);
      if (!obstacle.is_injectable || !process.is_stopped()) return obstacle;
    }
  } catch (const Failure& failure) {
    return Obstacle{reason::kSocketTaken, "has lost its agent's socket to another process", failure.what()};
  }
  if (process.is_stopped()) {
    return Obstacle{reason::kStopped, "is stopped, by a signal or a debugger, and no agent can run in it",
                    std::format("let it run, with 'kill -CONT {}' or the debugger's continue", process.pid)};
  }
  return ask_for_status(process);
}

Process require_process(pid_t pid) {
  std::optional<Process> process = find_process(pid);
  if (!process)
    fail("there is no process {}: it has ended, or is on another machine; 'warpsight ps' lists the CUDA processes",
         pid);
  // Closing a GPU takes seconds, in which the process would seem to have no CUDA.
  if (process->is_main_thread_exiting()) fail("process {} is ending, or its main thread has ended", pid);
  return std::move(*process);
}

std::pair<Process, protocol::Status> require_agent(pid_t pid) {
  const Process process = require_process(pid);
  const Diagnosis diagnosis = diagnose(process);
  if (const auto* obstacle = std::get_if<Obstacle>(&diagnosis)) refuse(process.pid, *obstacle);
  return {process, std::get<protocol::Status>(diagnosis)};
}

}  // namespace warpsight
