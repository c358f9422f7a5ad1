// launcher KERNEL: launches a kernel that hangs, from an inlined function, while other threads sleep and spin. It is
// built in several ways, as the host's lines must be read from each. It ends at SIGUSR1.
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <thread>
#include <vector>

extern "C" int cuInit(unsigned), cuDevicePrimaryCtxRetain(void**, int), cuCtxSynchronize();
extern "C" int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                              void**, void**);
extern "C" void* standin_kernel(const char*, int, const std::size_t*);
extern "C" void standin_signal();

namespace job {

std::atomic<bool> is_done;
std::atomic<int> interruptions;
std::atomic<int> started;

[[gnu::always_inline]] inline void launch(void* kernel) {
  cuLaunchKernel(kernel, 8, 1, 1, 128, 1, 1, 1, nullptr, nullptr, nullptr);  // @launch
}

[[gnu::noinline]] void step(void* kernel) {
  launch(kernel);  // @step
  started++;
}

[[gnu::noinline]] void doze() {
  started++;
  while (!is_done) interruptions += poll(nullptr, 0, 200) < 0 && errno == EINTR ? 1 : 0;  // @doze
}

// It is in and out of a system call all the time, which is where a plain signal would do harm.
[[gnu::noinline]] void spin() {
  started++;
  const timespec moment{0, 1};
  // On one line, since the thread may be found anywhere in it.
  for (unsigned n = 0; !is_done; n++) interruptions += n % 50000 == 0 && nanosleep(&moment, nullptr) < 0;  // @spin
}

}  // namespace job

int main(int, char** argv) {
  alarm(120);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  void* context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  std::signal(SIGUSR1, [](int) { standin_signal(); });
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  std::vector<std::thread> threads;
  for (const auto body : {job::doze, job::doze, job::doze, job::spin}) threads.emplace_back(body);
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  job::step(standin_kernel(argv[1], -1, nullptr));  // @main
  while (job::started < 5) usleep(1000);
  std::puts("ready");
  cuCtxSynchronize();  // @synchronize
  job::is_done = true;
  for (std::thread& thread : threads) thread.join();
  struct sigaction urgent{};
  sigaction(SIGURG, nullptr, &urgent);
  std::printf("interruptions: %d\nhandler left: %d\nresult: cudaSuccess\n", job::interruptions.load(),
              urgent.sa_handler != SIG_DFL);
}
