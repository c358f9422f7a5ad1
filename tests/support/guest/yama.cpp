// Preloaded behind the agent, it stands in for Yama: it accepts PR_SET_PTRACER, and prints the choice.
#include <linux/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

extern "C" [[gnu::visibility("default")]] int prctl(int option, long a, long b, long c, long d) {
  if (option != PR_SET_PTRACER) return static_cast<int>(syscall(SYS_prctl, option, a, b, c, d));
  dprintf(STDOUT_FILENO, "ptracer: %ld\n", a);
  return 0;
}
