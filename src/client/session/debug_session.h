#pragma once

#include <functional>

#include "client/session/control_session.h"
#include "client/session/launched_program.h"
#include "core/debugger/debugger.h"
#include "core/debugger/listing.h"
#include "core/dump/dump_file.h"

namespace warpsight {

// The life cycle of debugging, which the console and the editor share. Its target is a dump, a process that it has
// attached to, or a program that it has started. It has one at a time, and the debugger's breakpoints outlive it.
class DebugSession {
 public:
  using Interrupted = std::function<bool()>;

  struct Ending {
    std::string text;
    std::optional<int> exit_code;  // Known only for a program that we started.
    bool is_failure = false;       // The program did not end by itself.
  };

  // `log` gets the lines of log points.
  DebugSession(std::function<void(const std::string&)> log, Interrupted interrupted);

  // To a pid or a dump.
  Stop attach(const std::string& target, std::chrono::milliseconds timeout);
  void start(const ProgramSpec& program) { launched_ = std::make_unique<LaunchedProgram>(program); }
  // Opens the debugger once the started program waits just before CUDA starts. False if it ends first, or on `give_up`.
  bool catch_start(const Interrupted& give_up);

  bool has_target() const { return dump_ || live_ || launched_; }
  bool was_launched() const { return launched_ != nullptr; }
  // 0 for a dump, and without a target.
  pid_t pid() const { return live_ ? live_->pid() : launched_ ? launched_->pid() : 0; }

  // If the process has ended or is lost, forgets it and says how. `error` is what a call has just failed with, if any.
  std::optional<Ending> notice_ending(const std::string& error = {});
  const std::optional<Ending>& last_ending() const { return last_ending_; }

  // Each forgets the target, and says what has become of it.
  std::string detach();
  std::string kill();
  // For the end of the session. Unless `kills` says otherwise, it kills only a program that it started.
  std::string leave(std::optional<bool> kills = std::nullopt);

  Interrupted is_interrupted;

 private:
  std::optional<Ending> find_ending(std::string error);
  void forget_target();

  std::unique_ptr<DumpFile> dump_;
  std::unique_ptr<ControlSession> live_;
  std::unique_ptr<LaunchedProgram> launched_;
  std::optional<Ending> last_ending_;

 public:
  // After the target, to which they refer until they are destroyed.
  Debugger debugger;
  CodeListings listings;
};

}  // namespace warpsight
