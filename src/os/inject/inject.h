#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>

namespace warpsight {

struct Installation {
  std::filesystem::path agent;
  std::filesystem::path command;
};

// Loads the agent into a process that lacks only that, and lets go of ptrace. A process that has one is left alone.
// Fails with the reason and the fix.
void inject_agent(pid_t pid, const Installation& installation, std::chrono::milliseconds timeout);

}  // namespace warpsight
