#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace warpsight {

struct Launch {
  std::vector<std::string> command;
  std::vector<std::pair<std::string, std::string>> variables;  // On top of ours.
  std::string folder;                                          // Empty for ours.
  std::array<int, 3> streams{0, 1, 2};
};

// A program that the debugger starts. It is in a session of its own, so that Ctrl-C does not reach it.
class LaunchedProgram {
 public:
  explicit LaunchedProgram(const Launch& launch);
  LaunchedProgram(const LaunchedProgram&) = delete;
  LaunchedProgram& operator=(const LaunchedProgram&) = delete;
  ~LaunchedProgram();

  pid_t pid() const { return pid_; }
  // The program or one of its descendants, once that waits just before CUDA starts.
  std::optional<pid_t> waiting_process() const;
  // As a shell gives it: 128 more than the number of a signal. Null while it runs.
  std::optional<int> exit_code();
  // "exited with status 3"
  std::string ending() const;
  // With its whole process group.
  void kill();

 private:
  std::filesystem::path ticket_folder_;
  Descriptor ticket_lock_;
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
};

}  // namespace warpsight
