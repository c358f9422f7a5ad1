// Preloaded into warpsight, it kills it just before its ptrace call number DIE_AT_PTRACE.
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

extern "C" [[gnu::visibility("default")]] long ptrace(int request, pid_t thread, void* address, void* data) {
  static long calls = 0;
  const char* fatal = std::getenv("DIE_AT_PTRACE");
  if (fatal != nullptr && ++calls == std::strtol(fatal, nullptr, 10)) kill(getpid(), SIGKILL);
  return syscall(SYS_ptrace, request, thread, address, data);
}
