#pragma once

#include <variant>

#include "host/process.h"
#include "protocol/messages.h"

namespace warpsight {

// Why a process cannot be attached to.
struct Obstacle {
  std::string code;   // Stable: scripts match on it.
  std::string cause;  // Completes "Process 123 ...".
  std::string fix;
};

// The agent's status, or the reason why there is none to be had.
using Diagnosis = std::variant<protocol::Status, Obstacle>;

Diagnosis diagnose(const Process& process);

// The process and its agent's status. Fails, with the cause and the fix, if it cannot be attached to.
std::pair<Process, protocol::Status> require_agent(pid_t pid);

}  // namespace warpsight
