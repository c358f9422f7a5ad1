#pragma once

#include <variant>

#include "agent/protocol/messages.h"
#include "os/process/nvml.h"
#include "os/process/process.h"
#include "os/process/reasons.h"

namespace warpsight {

// The agent's status, or the reason why there is none to be had.
using Diagnosis = std::variant<protocol::Status, Obstacle>;

// Without `gpu_users` it asks NVML itself, but only where an MPS daemon runs.
Diagnosis diagnose(const Process& process, const std::vector<GpuUser>* gpu_users = nullptr);

Obstacle cuda_not_started(const Process& process);

// Fails if there is none.
Process require_process(pid_t pid);

// The process and its agent's status. Fails, with the cause and the fix, if it cannot be attached to.
std::pair<Process, protocol::Status> require_agent(pid_t pid);

}  // namespace warpsight
