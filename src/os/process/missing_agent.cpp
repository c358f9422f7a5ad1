#include "os/process/missing_agent.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

#include "agent/protocol/environment.h"
#include "os/process/address_space.h"
#include "os/process/cuda_use.h"
#include "os/process/machine.h"
#include "os/process/process_environment.h"

namespace warpsight {
namespace {

constexpr std::string_view kRestart = "restart it with 'warpsight run -- COMMAND'";

bool is_32_bit(pid_t pid) {
  const Descriptor file(open(proc_path(pid, "exe").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<unsigned char, EI_NIDENT> identity{};
  return read(file.get(), identity.data(), identity.size()) == EI_NIDENT && identity[EI_CLASS] == ELFCLASS32;
}

// A program that was started as "ld.so PROGRAM" has no interpreter either.
bool is_static(pid_t pid) {
  return auxiliary_value(pid, AT_BASE) == 0 &&
         !link_target(proc_path(pid, "exe")).filename().string().starts_with("ld-");
}

std::string inject_command(pid_t pid) {
  const bool needs_root = ptrace_scope().value_or(0) > 0 && !has_capability(CAP_SYS_PTRACE);
  return std::format("load it {} with '{}warpsight report --inject {}'",
                     has_context_thread(pid) ? "now" : "once it has a CUDA context", needs_root ? "sudo " : "", pid);
}

std::string named(const Process& process) { return std::format("{} ({})", process.pid, process.name); }

// The agent, not the variables, is looked for first: a program that renames itself overwrites those.
bool had_agent(const Process& process) {
  return libraries_of(process.pid).value_or(Libraries()).has_agent ||
         ProcessEnvironment::at_start(process.pid).preloaded_agent();
}

struct Explanation {
  std::string cause;
  std::string restart;
};

std::optional<Explanation> loss_on_the_way(const Process& process) {
  Process heir = process;
  for (const Process& ancestor : ancestors_of(process)) {
    if (had_agent(ancestor)) {
      return Explanation{std::format("has no agent: its ancestor {} had it, but started {} without LD_PRELOAD",
                                     named(ancestor), heir.pid == process.pid ? "it" : named(heir)),
                         "have that launcher keep LD_PRELOAD or start 'warpsight run -- COMMAND'"};
    }
    heir = ancestor;
  }
  return std::nullopt;
}

Explanation explain(const Process& process) {
  const auto at_start = ProcessEnvironment::at_start(process.pid);
  if (const std::optional<std::string> agent = at_start.preloaded_agent()) {
    return {std::format("has {} in LD_PRELOAD, but the loader did not load it", *agent),
            "make that file readable where the program runs, and restart it"};
  }
  if (ProcessEnvironment::now(process.pid).preloaded_agent())
    return {"set LD_PRELOAD itself, which is too late: the loader reads it only at the start", std::string(kRestart)};
  if (std::optional<Explanation> loss = loss_on_the_way(process)) return *loss;
  if (at_start[protocol::kSwitchVariable] == "1") {
    return {"has NSIGHT_CUDA_DEBUGGER=1, but that alone does not load the agent",
            "complete it with 'eval \"$(warpsight env)\"' and restart it"};
  }
  if (ProcessEnvironment::now(process.pid)[protocol::kSwitchVariable] == "1")
    return {"set NSIGHT_CUDA_DEBUGGER=1 itself, but that does not load the agent", std::string(kRestart)};
  return {"was started without the agent", std::string(kRestart)};
}

}  // namespace

std::optional<Obstacle> executable_obstacle(const Process& process) {
  if (is_32_bit(process.pid))
    return Obstacle{reason::k32Bit, "is a 32-bit program", "build it for x86-64, with 'nvcc -m64'"};
  if (is_static(process.pid)) {
    return Obstacle{reason::kStatic, "is linked statically, so no agent can be loaded into it",
                    "link it without '-static' ('nvcc -cudart static' is fine)"};
  }
  return std::nullopt;
}

Obstacle why_no_agent(const Process& process) {
  if (auxiliary_value(process.pid, AT_SECURE).value_or(0) != 0) {
    return {reason::kSetuid,
            "is a setuid or setgid program, or has file capabilities, so the loader ignores LD_PRELOAD",
            inject_command(process.pid) + ", or run a plain copy of it", true};
  }
  const auto [cause, restart] = explain(process);
  return {reason::kNoAgent, cause, std::format("{}, or {}", inject_command(process.pid), restart), true};
}

std::optional<Obstacle> switch_obstacle(const Process& process) {
  const bool was_off = ProcessEnvironment::at_start(process.pid)[protocol::kSwitchVariable] == "0";
  const bool is_off = ProcessEnvironment::now(process.pid)[protocol::kSwitchVariable] == "0";
  if (was_off && is_off) {
    return Obstacle{reason::kSwitchedOff, "has the agent switched off by NSIGHT_CUDA_DEBUGGER=0",
                    "restart it with 'NSIGHT_CUDA_DEBUGGER=1 warpsight run -- COMMAND'"};
  }
  if (is_off) {
    return Obstacle{reason::kSwitchedOff, "has switched the agent off itself, by setting NSIGHT_CUDA_DEBUGGER=0",
                    std::format("take that out of the program, and {}", kRestart)};
  }
  if (was_off && has_context_thread(process.pid)) {
    return Obstacle{reason::kSwitchedOff,
                    "started with NSIGHT_CUDA_DEBUGGER=0 and changed it only after cuInit, which is too late",
                    "restart it with 'NSIGHT_CUDA_DEBUGGER=1 warpsight run -- COMMAND'"};
  }
  return std::nullopt;
}

}  // namespace warpsight
