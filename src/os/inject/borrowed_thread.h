#pragma once

#include <sys/user.h>

#include <variant>

#include "os/inject/c_library.h"

namespace warpsight {

// The thread was stopped in a system call that the kernel will start again.
bool is_interrupted_sleep(const user_regs_struct& registers);

// A thread of another process, stopped by ptrace, on which functions can be called.
//
// The program survives our death at any step. Each call returns into a signal frame that holds the thread's own state,
// so a thread that loses its tracer finishes the call and restores itself. While we live, we meet it there and restore
// it ourselves, which also keeps the time that its sleep has left.
class BorrowedThread {
 public:
  struct Denied : std::exception {};
  struct Late : std::exception {};

  using Argument = std::variant<std::uint64_t, std::string>;  // A string is copied, and its address passed.

  // The signal frame's code overwrites the function's own result, so its system calls have to tell.
  struct Outcome {
    std::int64_t last_result = 0;
    int last_error = 0;
    pid_t new_thread = 0;
  };

  explicit BorrowedThread(pid_t id) : id_(id) {}
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  ~BorrowedThread();

  // False if it has ended, or a signal came first.
  bool stop(Deadline deadline);

  // For the `new_thread` of a call: runs it until it begins that system call.
  void run_to(std::uint64_t system_call, Deadline deadline);

  // A thread that was stopped in its own sleep takes one call, and a new thread any number.
  Outcome call(const AddressSpace& space, const CLibrary& library, std::uint64_t function,
               const std::vector<Argument>& arguments, Deadline deadline);

  const user_regs_struct& registers() const { return own_; }

 private:
  bool interrupt(Deadline deadline);
  int next_stop(Deadline deadline);
  user_regs_struct next_system_call(Outcome& outcome, Deadline deadline);

  pid_t id_;
  user_regs_struct own_{};
  bool is_stopped_ = false;
  bool is_entering_ = false;  // It is at the start of the system call in `own_`, not in the middle.
  int signal_ = 0;            // Due when it goes on.
};

}  // namespace warpsight
