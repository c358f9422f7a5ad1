#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace warpsight {

// The variables of another process. Without rights over it there are none.
class ProcessEnvironment {
 public:
  static ProcessEnvironment at_start(pid_t pid);

  // With what it has set since, which takes the rights of ptrace to see.
  static ProcessEnvironment now(pid_t pid);

  // From NAME=VALUE entries, each with a zero after it.
  static ProcessEnvironment in_text(std::string_view text);

  std::optional<std::string> operator[](std::string_view name) const;

  const std::vector<std::string>& entries() const { return entries_; }

  // The entry of LD_PRELOAD that names the agent.
  std::optional<std::string> preloaded_agent() const;

 private:
  std::vector<std::string> entries_;
};

}  // namespace warpsight
