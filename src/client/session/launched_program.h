#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/subprocess.h"

namespace warpsight {

struct ProgramSpec {
  std::vector<std::string> command;
  Variables variables;  // On top of ours.
  std::string folder;   // Empty for ours.
  std::array<int, 3> streams{0, 1, 2};
};

// A program that the debugger starts. It is in a session of its own, so that Ctrl-C does not reach it.
class LaunchedProgram {
 public:
  explicit LaunchedProgram(const ProgramSpec& program) : process_(start(program)) {}

  pid_t pid() const { return process_.pid(); }
  // The program or one of its descendants, once that waits just before CUDA starts.
  std::optional<pid_t> waiting_process() const;
  // Null while it runs.
  std::optional<ExitStatus> exit_status() { return process_.wait_until(Clock::now()); }
  // With its whole process group.
  void kill();

 private:
  // Where the first process that reaches CUDA says that it waits: see protocol::kWaitTicketVariable.
  class TicketFolder {
   public:
    TicketFolder();
    TicketFolder(const TicketFolder&) = delete;
    TicketFolder& operator=(const TicketFolder&) = delete;
    ~TicketFolder();

    std::filesystem::path ticket() const { return path_ / "pid"; }

   private:
    std::filesystem::path path_;
    Descriptor lock_;
  };

  Subprocess start(const ProgramSpec& program) const;

  TicketFolder tickets_;
  Subprocess process_;
};

}  // namespace warpsight
