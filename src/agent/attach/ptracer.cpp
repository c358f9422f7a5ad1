#include "agent/attach/ptracer.h"

#include <dlfcn.h>
#include <linux/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "agent/intercept/driver.h"

namespace warpsight::agent {
namespace {

using Word = unsigned long;
using Prctl = int (*)(int, Word, Word, Word, Word);

constinit std::atomic<Word> programs_choice = 0;
constinit std::atomic<bool> is_engine_named = false;
constinit std::atomic<Prctl> next_prctl = nullptr;

// Not at the first call, which may come between fork and exec, where the loader's lock must not be taken.
[[gnu::constructor]] void find_next_prctl() { next_prctl = reinterpret_cast<Prctl>(real_dlsym()(RTLD_NEXT, "prctl")); }

int call_prctl(int option, Word a, Word b = 0, Word c = 0, Word d = 0) {
  const Prctl next = next_prctl;
  return next != nullptr ? next(option, a, b, c, d) : static_cast<int>(syscall(SYS_prctl, option, a, b, c, d));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int prctl(int option, Word a, Word b, Word c, Word d) {
  const int result = call_prctl(option, a, b, c, d);
  if (option == PR_SET_PTRACER && result == 0) programs_choice = a;
  return result;
}

void name_as_ptracer(pid_t engine) { is_engine_named = call_prctl(PR_SET_PTRACER, engine) == 0; }

void restore_ptracer() {
  if (is_engine_named.exchange(false)) call_prctl(PR_SET_PTRACER, programs_choice);
}

}  // namespace warpsight::agent
