#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/environment.h"

namespace warpsight {

// How a process ended.
struct ExitStatus {
  int wait_status = 0;

  bool is_success() const { return wait_status == 0; }
  // Null if a signal ended it.
  std::optional<int> code() const;
  // As a shell gives it: for a signal, 128 more than its number.
  int shell_code() const;
  // "exited with status 3", "was ended by signal 9 (Killed)"
  std::string text() const;
};

// A child process. It starts with default signal handling and nothing blocked. Dropping this object does not end it.
class Subprocess {
 public:
  // NOLINTBEGIN(readability-redundant-member-init): so that the later ones may be left out.
  struct Options {
    std::string program;                 // Looked up in PATH unless it has a slash.
    std::vector<std::string> arguments;  // From argv[0] on.
    std::vector<int> descriptors;        // The child's 0, 1, 2 and so on; -1 gives /dev/null.
    Variables variables{};               // These replace or add to our own.
    bool has_own_session = false;
    std::string folder{};  // Empty for ours.
  };
  // NOLINTEND(readability-redundant-member-init)

  // Fails if the program cannot be started.
  explicit Subprocess(const Options& options);

  pid_t pid() const { return pid_; }

  // Null if it still runs at the deadline.
  std::optional<ExitStatus> wait_until(Deadline deadline);
  ExitStatus wait();
  // Null unless a wait has seen it end.
  const std::optional<ExitStatus>& status() const { return status_; }

  // These do nothing once it has been reaped, when its pid may be another's.
  void signal(int number) const;
  void signal_group(int number) const;
  // SIGKILL, and then a wait.
  void kill();

 private:
  pid_t pid_ = 0;
  std::optional<ExitStatus> status_;
};

// A list for exec, which ends with null. `words` must outlive it.
std::vector<char*> pointers_to(const std::vector<std::string>& words);

// Closes every descriptor from `first` up, for a process that may outlive whoever passed them on.
void close_descriptors_from(int first);

}  // namespace warpsight
