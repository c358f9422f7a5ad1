#pragma once

#include "os/process/process.h"
#include "os/process/reasons.h"

namespace warpsight {

// Set for a 32-bit or static program, which no agent can be loaded into.
std::optional<Obstacle> executable_obstacle(const Process& process);

// Why a CUDA process that could have had the agent has none, as far as its variables and its ancestors show.
Obstacle why_no_agent(const Process& process);

// Set if NSIGHT_CUDA_DEBUGGER has kept a loaded agent from starting.
std::optional<Obstacle> switch_obstacle(const Process& process);

}  // namespace warpsight
