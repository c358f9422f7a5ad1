#include "agent/stacks/thread_sampler.h"

#include <sys/syscall.h>
#include <sys/utsname.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "agent/support/spin_lock.h"
#include "agent/support/system.h"
#include "agent/support/task_files.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kLongestStop = 50;

enum class Stage : std::uint8_t { kIdle, kArmed, kArriving, kStopped };

struct Sample {
  std::atomic<Stage> stage = Stage::kIdle;
  std::atomic<pid_t> thread = 0;
  Position position{};
  int timer = 0;
  bool has_timer = false;
};
constinit std::array<Sample, ThreadSampler::kMostThreads> samples;

void on_timer(int, siginfo_t* signal, void* context) {
  const auto index = static_cast<std::size_t>(signal->si_value.sival_int);
  if (signal->si_code != SI_TIMER || index >= samples.size()) return;
  Sample& sample = samples[index];
  if (Stage armed = Stage::kArmed;
      sample.thread != syscall(SYS_gettid) || !sample.stage.compare_exchange_strong(armed, Stage::kArriving))
    return;
  const int saved_errno = errno;
  sample.position = interrupted_position(OwnMemory(), address_of(context));
  Stage expected = Stage::kArriving;
  sample.stage.compare_exchange_strong(expected, Stage::kStopped);
  for (const Milliseconds end = now() + kLongestStop; sample.stage == Stage::kStopped && now() < end;)
    sleep_microseconds(100);
  expected = Stage::kStopped;
  sample.stage.compare_exchange_strong(expected, Stage::kIdle);
  errno = saved_errno;
}

bool do_timers_spare_system_calls() {
  utsname system{};
  uname(&system);
  char* rest = nullptr;
  const long major = std::strtol(system.release, &rest, 10);
  return major > 5 || (major == 5 && std::strtol(rest + 1, nullptr, 10) >= 11);
}

bool blocks_signal(pid_t thread) {
  const TaskFile status(thread, "status");
  const char* mask = std::strstr(status.text(), "\nSigBlk:");
  return mask == nullptr || (std::strtoull(mask + 8, nullptr, 16) >> (SIGURG - 1) & 1) != 0;
}

}  // namespace

bool ThreadSampler::install() {
  struct sigaction action{};
  if (sigaction(SIGURG, nullptr, &action) != 0 || action.sa_handler != SIG_DFL || !do_timers_spare_system_calls())
    return false;
  action.sa_sigaction = on_timer;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  return sigaction(SIGURG, &action, nullptr) == 0;
}

ThreadSampler::~ThreadSampler() {
  if (!is_installed_) return;
  for (std::size_t index = 0; index < samples.size(); index++) release(index);
  struct sigaction action{};
  if (sigaction(SIGURG, nullptr, &action) == 0 && action.sa_sigaction == on_timer) std::signal(SIGURG, SIG_DFL);
}

bool ThreadSampler::arm(std::size_t index, pid_t thread) {
  if (blocks_signal(thread)) return false;
  is_installed_ = is_installed_ || install();
  if (!is_installed_) return false;
  Sample& sample = samples[index];
  sample.thread = thread;
  sample.stage = Stage::kArmed;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event.sigev_value.sival_int = static_cast<int>(index);
  event._sigev_un._tid = thread;
  const auto threads_cpu_clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6);
  const itimerspec soon{{0, 0}, {0, 10'000}};
  sample.has_timer = syscall(SYS_timer_create, threads_cpu_clock, &event, &sample.timer) == 0;
  return sample.has_timer && syscall(SYS_timer_settime, sample.timer, 0, &soon, nullptr) == 0;
}

std::optional<Position> ThreadSampler::position(std::size_t index) {
  return samples[index].stage == Stage::kStopped ? std::optional(samples[index].position) : std::nullopt;
}

bool ThreadSampler::release(std::size_t index) {
  Sample& sample = samples[index];
  if (sample.has_timer) syscall(SYS_timer_delete, sample.timer);
  sample.has_timer = false;
  return sample.stage.exchange(Stage::kIdle) == Stage::kStopped;
}

}  // namespace warpsight::agent
