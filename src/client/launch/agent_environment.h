#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>

#include "base/environment.h"

namespace warpsight {

struct AgentOptions {
  std::map<std::string_view, std::optional<std::string>> flags;  // By the names of settings/table.h.
  std::optional<std::string> wait_for_debugger;
};

// Fails if it is not beside the command.
std::filesystem::path agent_path();

// The variables that make a process and its descendants attachable, with what they hold now kept.
Variables agent_environment(const AgentOptions& options);

// For --inject: loads the agent into a running process, unless it has one.
void inject_installed_agent(pid_t pid, std::chrono::milliseconds timeout);

}  // namespace warpsight
