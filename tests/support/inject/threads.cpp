// threads WORD...: starts CUDA on the stand-in, does what each word says, and waits in the driver until SIGUSR1.
//   driver:PATH                  as the first word, where libcuda is: a setuid program has no LD_LIBRARY_PATH
//   driver                       the driver starts its own thread
//   NAME=VALUE                   sets the variable
//   fork                         forks, and prints the child's pid
//   nanosleep, poll, condition, read, epoll, sigwait
//                                a thread sleeps in that way, and prints whether it noticed anything
//   spin, handler, malloc, mutex, callback, load:LIBRARY
//                                a thread stays where it must not be borrowed
#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kSleep = 3s;

std::array<int, 2> finish{};  // A pipe that closes at the end.
std::atomic<int> settled;
std::mutex held;
thread_local bool stays_in_malloc;

void stay() {
  settled++;
  while (true) poll(nullptr, 0, 1000);
}

// All that a borrowed thread could lose.
void sleep_and_check(const std::string& name, bool (*sleep)()) {
  constexpr unsigned kRoundDown = 0x3f80;
  std::vector<char> signal_stack(1 << 16);
  stack_t stack{signal_stack.data(), 0, signal_stack.size()};
  sigaltstack(&stack, nullptr);
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGWINCH);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  _mm_setcsr(kRoundDown);
  settled++;
  errno = EDOM;
  const bool has_slept = sleep();
  const bool keeps_errno = errno == EDOM;
  const bool keeps_rounding = _mm_getcsr() == kRoundDown;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  sigaltstack(nullptr, &stack);
  const bool keeps_signals =
      sigismember(&mask, SIGWINCH) == 1 && sigismember(&mask, SIGTERM) == 0 && stack.ss_sp == signal_stack.data();
  std::printf("%s: slept %d, errno %d, rounding %d, signals %d\n", name.c_str(), has_slept, keeps_errno, keeps_rounding,
              keeps_signals);
  stack.ss_flags = SS_DISABLE;
  sigaltstack(&stack, nullptr);
}

bool timed(int (*sleep)()) {
  const Clock::time_point start = Clock::now();
  const bool has_slept = sleep() == 0;
  const int error = errno;
  std::printf("milliseconds: %ld\n", (Clock::now() - start) / 1ms);
  errno = error;
  return has_slept;
}

std::map<std::string, bool (*)()> sleeps() {
  return {
      {"nanosleep", [] { return timed([] { return usleep(kSleep / 1us); }); }},
      {"poll", [] { return timed([] { return poll(nullptr, 0, kSleep / 1ms); }); }},
      {"condition",
       [] {
         std::mutex mutex;
         std::unique_lock lock(mutex);
         return std::condition_variable().wait_for(lock, kSleep) == std::cv_status::timeout;
       }},
      {"read",
       [] {
         char byte = 0;
         return read(finish[0], &byte, 1) == 0;
       }},
      {"epoll",
       [] {
         epoll_event event{EPOLLIN, {}};
         const int set = epoll_create1(0);
         epoll_ctl(set, EPOLL_CTL_ADD, finish[0], &event);
         return epoll_wait(set, &event, 1, -1) == 1;
       }},
      {"sigwait",
       [] {
         sigset_t wanted;
         sigemptyset(&wanted);
         sigaddset(&wanted, SIGWINCH);
         return sigwaitinfo(&wanted, nullptr) == SIGWINCH;
       }},
  };
}

void stay_unsafe(const std::string& word) {
  if (word == "spin") {
    for (settled++; settled > 0;) continue;
  } else if (word == "handler") {
    std::signal(SIGURG, [](int) { stay(); });  // NOLINT(bugprone-signal-handler): that is the case under test.
    std::raise(SIGURG);
  } else if (word == "malloc") {
    stays_in_malloc = true;
    void* (*volatile allocate)(std::size_t) = std::malloc;
    std::free(allocate(1));
  } else if (word == "mutex") {
    settled++;
    held.lock();
  } else if (word == "callback") {
    dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return stay(), 0; }, nullptr);
  } else if (word.starts_with("load:")) {
    settled++;
    dlopen(word.substr(5).c_str(), RTLD_NOW);
  }
}

}  // namespace

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
extern "C" void* __libc_malloc(std::size_t);  // NOLINT(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default"), gnu::noinline]] void* malloc(std::size_t size) noexcept {
  if (stays_in_malloc) stay();
  return __libc_malloc(size);
}
#endif

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  alarm(120);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  if (pipe(finish.data()) != 0) return 1;
  const bool names_driver = argc > 1 && std::string(argv[1]).starts_with("driver:");
  void* driver = dlopen(names_driver ? argv[1] + 7 : "libcuda.so.1", RTLD_NOW);
  const auto call = [driver](const char* name) { return reinterpret_cast<int (*)(int)>(dlsym(driver, name)); };
  call("cuInit")(0);
  auto* const synchronize = call("cuCtxSynchronize");
  std::signal(SIGUSR1, reinterpret_cast<void (*)(int)>(dlsym(driver, "standin_signal")));
  held.lock();

  std::vector<std::thread> sleepers;
  for (const std::string word : std::span(argv, argc).subspan(names_driver ? 2 : 1)) {
    const int before = settled;
    if (word == "driver") {
      call("standin_start_event_thread")(0);
    } else if (const std::size_t sign = word.find('='); sign != std::string::npos) {
      setenv(word.substr(0, sign).c_str(), word.substr(sign + 1).c_str(), 1);
    } else if (word == "fork") {
      if (const pid_t child = fork(); child == 0 || std::printf("child: %d\n", child) < 0)
        _exit(static_cast<int>(sleep(60)));
    } else {
      const auto known = sleeps();
      if (known.contains(word)) sleepers.emplace_back(sleep_and_check, word, known.at(word));
      if (!known.contains(word)) std::thread(stay_unsafe, word).detach();
      while (settled == before) std::this_thread::yield();
    }
  }
  std::puts("ready");
  const int result = synchronize(0);
  close(finish[1]);
  for (std::thread& sleeper : sleepers) {
    pthread_kill(sleeper.native_handle(), SIGWINCH);
    sleeper.join();
  }
  std::puts(result == 0 ? "result: cudaSuccess" : "result: cudaErrorIllegalAddress");
  return result == 0 ? 0 : 3;
}
