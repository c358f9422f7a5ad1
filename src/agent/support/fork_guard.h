#pragma once

namespace warpsight::agent {

// glibc does not reset all of its locks in the child of a fork: not that of dl_iterate_phdr, nor that of atexit, which
// a library's constructors take. A child that was forked while one was held would hang at its first dlopen or static
// object, as PyTorch's data loaders do. So a fork waits for each of these guards to end, for up to 5 s.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

 private:
  bool is_locked_;
};

// The three handlers of a fork.
void await_fork_guards();
void allow_fork_guards();
void forget_fork_guards_after_fork();

}  // namespace warpsight::agent
