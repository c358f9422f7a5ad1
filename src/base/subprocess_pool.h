#pragma once

#include <csignal>
#include <deque>
#include <functional>
#include <vector>

#include "base/subprocess.h"

// Runs many commands at once, on one thread.
namespace warpsight {

using Command = std::vector<std::string>;
using Milliseconds = std::chrono::milliseconds;

// A command that has been started. Dropping it closes its streams, and does not end it.
class PipedProcess {
 public:
  explicit PipedProcess(const Command& command);

  // What it has printed since the last call.
  std::string take_output() { return std::exchange(output_text_, {}); }

  // Writes `text` to its standard input, and closes that.
  void finish_input(std::string_view text = {});

  void kill() { process_.kill(); }
  void terminate() const { process_.signal(SIGTERM); }
  bool has_ended() const { return process_.status().has_value(); }
  bool has_succeeded() const { return process_.status().value_or(ExitStatus{-1}).is_success(); }
  Clock::duration age() const { return Clock::now() - started_; }

  // The last lines of its standard error, as one.
  std::string errors() const;
  // Those, or else its exit status.
  std::string complaint() const;

 private:
  friend class SubprocessPool;

  Subprocess start(const Command& command);
  void read_streams();

  std::string program_;
  Clock::time_point started_ = Clock::now();
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  std::string output_text_;
  std::string error_text_;
  Subprocess process_;
};

class SubprocessPool {
 public:
  // Called whenever the child has done something, and many times a second anyway, until it returns true.
  using Attend = std::function<bool(PipedProcess&)>;

  // It may be called from an `Attend`.
  void add(Command command, Attend attend) { waiting_.emplace_back(std::move(command), std::move(attend)); }

  void run(std::size_t most_at_once);

 private:
  std::deque<std::pair<Command, Attend>> waiting_;
};

// Gives `take` all that the command printed, and if it was not well, why. It is ended if it takes too long.
SubprocessPool::Attend whole_output(Milliseconds time_limit,
                                    std::function<void(const std::string& output, const std::string& trouble)> take);

struct CommandResult {
  bool has_succeeded = false;
  std::string output;
  std::string complaint;  // Why it failed, if it did.
};

// Never fails. The command is killed at the time limit.
CommandResult run_to_end(const Command& command, Milliseconds time_limit);

// Fails with the command's own complaint if it prints nothing.
std::string output_of(const Command& command, Milliseconds time_limit);

}  // namespace warpsight
