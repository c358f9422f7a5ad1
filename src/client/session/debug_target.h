#pragma once

#include <functional>

#include "client/session/debug_session.h"
#include "client/session/launched_program.h"
#include "core/dump/dump_file.h"

namespace warpsight {

// What a debugger works on: a dump, a process that it attached to, or a program that it started.
class DebugTarget {
 public:
  using Interrupted = std::function<bool()>;

  struct Ending {
    std::string text;
    std::optional<int> exit_code;  // Known only for a program that we started.
    bool is_failure = false;       // The program did not end by itself.
  };

  // A pid or a dump.
  DebugTarget(const std::string& target, std::chrono::milliseconds timeout);
  explicit DebugTarget(const Launch& launch) : launched_(std::make_unique<LaunchedProgram>(launch)) {}

  // Until a started program waits just before CUDA starts. False if it ends first, or if the user interrupts.
  bool catch_start(const Interrupted& is_interrupted);

  bool is_ready() const { return dump_ || live_; }
  bool was_launched() const { return launched_ != nullptr; }
  Inspect& inspect() { return live_ ? static_cast<Inspect&>(*live_) : *dump_; }
  Control* control() { return live_.get(); }
  // 0 for a dump.
  pid_t pid() const { return live_ ? live_->pid() : launched_ ? launched_->pid() : 0; }

  // Null while we still have the process. `error` is what a call has just failed with, if one has.
  std::optional<Ending> ending(std::string error, const Interrupted& is_interrupted);

  // Each says what has become of the program.
  std::string detach();
  std::string kill();

 private:
  std::unique_ptr<DumpFile> dump_;
  std::unique_ptr<DebugSession> live_;
  std::unique_ptr<LaunchedProgram> launched_;
};

}  // namespace warpsight
