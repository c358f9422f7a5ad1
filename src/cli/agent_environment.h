#pragma once

#include "cli/commands.h"

namespace warpsight::cli {

using Variables = std::vector<std::pair<std::string, std::string>>;

// The variables that make a process and its descendants attachable, with what they hold now kept.
Variables agent_environment(const AgentOptions& options);

}  // namespace warpsight::cli
