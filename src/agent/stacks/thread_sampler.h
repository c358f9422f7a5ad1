#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>

#include "agent/stacks/native_stack.h"

namespace warpsight::agent {

// Stops running threads for a moment, without ptrace. An ordinary signal could interrupt a system call, so this one
// comes from a timer on the thread's own CPU time, which Linux 5.11 and later fire only on the way back to user code.
// It is SIGURG, which programs and gdb ignore, and it is used only if the program has no handler for it. One at a time.
class ThreadSampler {
 public:
  static constexpr std::size_t kMostThreads = 64;

  ThreadSampler() = default;
  ThreadSampler(const ThreadSampler&) = delete;
  ThreadSampler& operator=(const ThreadSampler&) = delete;
  ~ThreadSampler();

  // Asks the thread to stop. The other calls name it by `index`, which is below kMostThreads.
  bool arm(std::size_t index, pid_t thread);

  // Where it is, if it has stopped.
  static std::optional<Position> position(std::size_t index);

  // Lets it go on. True if it has been stopped until now.
  static bool release(std::size_t index);

 private:
  bool install();

  bool is_installed_ = false;
};

}  // namespace warpsight::agent
