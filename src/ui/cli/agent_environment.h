#pragma once

#include <filesystem>

#include "base/environment.h"
#include "ui/cli/commands.h"

namespace warpsight::cli {

// Fails if it is not beside the command.
std::filesystem::path agent_path();

// The variables that make a process and its descendants attachable, with what they hold now kept.
Variables agent_environment(const AgentOptions& options);

}  // namespace warpsight::cli
