// program [OPTION...]: uses the stand-in as a CUDA runtime uses the driver, and prints what tests/programs print.
//   late           loads the driver, but starts CUDA only at SIGUSR2
//   second-gpu     also uses device 1
//   not-dumpable   gives up being dumpable
//   api-error      makes a call that fails
//   more-calls     after its result, prints that of a call which the agent does not wrap
//   survive        lives on after its result, until SIGUSR2
#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>

#ifdef LINKED
extern "C" int cuInit(unsigned), cuDevicePrimaryCtxRetain(void**, int), cuCtxSynchronize(),
    cuCtxGetLimit(std::size_t*, int);
#endif

namespace {

void* driver;

template <typename Function>
Function* look_up(const char* name) {
  void* function = nullptr;
  reinterpret_cast<int (*)(const char*, void**, int, std::uint64_t, void*)>(dlsym(driver, "cuGetProcAddress_v2"))(
      name, &function, 13000, 0, nullptr);
  return reinterpret_cast<Function*>(function);
}

void say_and_wait(const char* text) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR2);
  sigprocmask(SIG_BLOCK, &wanted, nullptr);
  std::puts(text);
  const timespec patience{60, 0};
  sigtimedwait(&wanted, nullptr, &patience);
}

}  // namespace

int main(int argc, char** argv) {
  const auto has = [&](std::string_view option) { return std::ranges::count(std::span(argv, argc), option) > 0; };
  alarm(600);  // It outlasts the test in a browser, which takes minutes on two busy cores.
  setvbuf(stdout, nullptr, _IOLBF, 0);
  driver = dlopen("libcuda.so.1", RTLD_NOW);
#ifndef LINKED
  auto* const cuInit = look_up<int(unsigned)>("cuInit");
  auto* const cuDevicePrimaryCtxRetain = look_up<int(void**, int)>("cuDevicePrimaryCtxRetain");
  auto* const cuCtxSynchronize = look_up<int()>("cuCtxSynchronize");
  auto* const cuCtxGetLimit = reinterpret_cast<int (*)(std::size_t*, int)>(dlsym(driver, "cuCtxGetLimit"));
#endif
  if (has("late")) say_and_wait("loaded");
  cuInit(0);
  void* context = nullptr;
  cuDevicePrimaryCtxRetain(&context, 0);
  if (has("second-gpu")) cuDevicePrimaryCtxRetain(&context, 1);
  if (has("not-dumpable")) prctl(PR_SET_DUMPABLE, 0);
  if (has("api-error")) reinterpret_cast<void (*)()>(dlsym(driver, "standin_fail_a_call"))();
  std::signal(SIGUSR1, reinterpret_cast<void (*)(int)>(dlsym(driver, "standin_signal")));
  std::puts("ready");
  const int result = cuCtxSynchronize();
  std::printf(result == 0 ? "result: cudaSuccess\n" : "result: error %d\n", result);
  if (has("more-calls")) std::printf("later: %d\n", cuCtxGetLimit(nullptr, 0));
  if (has("survive")) say_and_wait("surviving");
  return result == 0 ? 0 : 3;
}
