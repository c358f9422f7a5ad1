// A thread of the program is borrowed for one call, pthread_create. All else runs on the new thread, which may wait for
// the loader's or the driver's locks like any other, without holding the program up.
#include "os/inject/inject.h"

#include <sys/syscall.h>

#include <future>
#include <map>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "os/inject/agent_loader.h"
#include "os/inject/safe_point.h"
#include "os/process/cuda_use.h"
#include "os/process/diagnosis.h"
#include "os/process/machine.h"

namespace warpsight {
namespace {

constexpr std::chrono::milliseconds kRetryPause{20};
constexpr std::chrono::seconds kLeastLoadingTime{2};
constexpr const char* kRestart = "restart it with 'warpsight run -- COMMAND'";

[[noreturn]] void refuse_for_rights(pid_t pid, std::string_view detail) {
  refuse(pid, {reason::kPtraceDenied, std::format("cannot be given the agent, because ptrace is denied: {}", detail),
               std::format("run 'sudo warpsight report --inject {}', in a container with CAP_SYS_PTRACE, or {}", pid,
                           kRestart)});
}

[[noreturn]] void refuse_runtime(pid_t pid, std::string_view why) {
  refuse(pid, {reason::kUnsupportedRuntime, std::format("cannot be given the agent: {}", why), kRestart});
}

void check_runtime(const Process& process, AddressSpace& space) {
  if (process.has_shadow_stack) refuse_runtime(process.pid, "it has a shadow stack, which forbids a borrowed call");
  const LoadedObject* executable = space.executable();
  for (const char* mark : {"__tsan_init", "__msan_init"}) {
    if (space.symbol_in({"libtsan.so", "libclang_rt."}, mark) != 0 ||
        (executable != nullptr && executable->symbol(mark) != 0))
      refuse_runtime(process.pid, "its sanitizer allows no thread that it did not see start");
  }
  const std::uint64_t is_ready = space.symbol_in({"libcuda.so"}, "cudbgAttachHandlerAvailable");
  if (is_ready == 0 || read_value<std::uint32_t>(space.reader(), is_ready) == 0)
    refuse(process.pid, cuda_not_started(process));
}

// Another --inject holds a thread for only a moment.
void check_tracer(const Process& process) {
  const std::optional<Process> tracer = process.tracer != 0 ? find_process(process.tracer) : std::nullopt;
  if (!tracer || tracer->name == "warpsight") return;
  refuse(process.pid,
         {reason::kTraced,
          std::format("is traced by process {} ({}), and only one may trace it", tracer->pid, tracer->name),
          std::format("detach that one, and run 'warpsight report --inject {}'", process.pid)});
}

class Injection {
 public:
  Injection(Process process, const Installation& installation, std::chrono::milliseconds timeout)
      : process_(std::move(process)), installation_(installation), timeout_(timeout) {}

  void run() {
    for (; Clock::now() < deadline_; std::this_thread::sleep_for(kRetryPause)) {
      process_ = require_process(process_.pid);
      check_tracer(process_);
      if (try_each_thread()) return;
    }
    refuse_for_no_safe_point();
  }

 private:
  AddressSpace open_memory() const {
    try {
      return {process_.pid, AddressSpace::Access::kWrite};
    } catch (const Failure& failure) {
      refuse_for_rights(process_.pid, failure.what());
    }
  }

  CLibrary find_c_library(AddressSpace& space) const {
    try {
      return CLibrary(space);
    } catch (const Failure& failure) {
      refuse_runtime(process_.pid, failure.what());
    }
  }

  bool try_each_thread() {
    AddressSpace space = open_memory();
    const CLibrary library = find_c_library(space);
    check_runtime(process_, space);
    std::vector<pid_t> threads = threads_of(process_.pid);
    // The main thread comes last, since signals to the process go to it by choice.
    std::ranges::stable_partition(threads, [this](pid_t thread) { return thread != process_.pid; });
    verdicts_.clear();
    for (const pid_t thread : threads) {
      const std::optional<pid_t> own_thread = start_own_thread(thread, space, library);
      if (!own_thread) continue;
      load_agent(*own_thread, space, library);
      return true;
    }
    return false;
  }

  // Null unless `id` is at a safe point.
  std::optional<pid_t> start_own_thread(pid_t id, AddressSpace& space, const CLibrary& library) {
    const std::uint64_t create = library.function("pthread_create");
    const std::uint64_t body = library.function("getppid");
    BorrowedThread thread(id);
    const std::optional<std::string> verdict = stop(thread, id) ? why_unsafe(space, thread.registers()) : "is busy";
    if (verdict) {
      verdicts_[*verdict]++;
      write_log(LogLevel::kDebug, "thread {} {}", id, *verdict);
      return std::nullopt;
    }
    write_log(LogLevel::kInfo, "borrowing thread {} ({}) of process {}", id, find_thread(id).value_or(Process()).name,
              process_.pid);
    deadline_ = std::max(deadline_, Clock::now() + kLeastLoadingTime);
    return guarded("start a thread", [&] {
      const std::string room_for_handle(sizeof(pthread_t), '\0');
      const auto outcome = thread.call(space, library, create, {room_for_handle, 0UL, body, 0UL}, deadline_);
      if (outcome.new_thread == 0) fail("{}", error_text(outcome.last_error));
      return outcome.new_thread;
    });
  }

  bool stop(BorrowedThread& thread, pid_t id) const {
    try {
      return sleeps_undisturbably(process_.pid, id) && thread.stop(Clock::now() + std::chrono::seconds(1));
    } catch (const BorrowedThread::Late&) {
      refuse(process_.pid,
             {reason::kNoSafePoint, "has a thread that does not stop when asked, and is as it was", kRestart});
    } catch (const BorrowedThread::Denied&) {
      // One that is ending, or traced already, is refused in the same way.
      const std::optional<Process> now = find_thread(id);
      if (!now || now->tracer != 0 || now->state == 'Z' || !sleeps_undisturbably(process_.pid, id)) return false;
      refuse_for_rights(process_.pid, "a seccomp filter or a security policy is the likely cause");
    }
  }

  void load_agent(pid_t id, AddressSpace& space, const CLibrary& library) {
    guarded("load the agent", [&] {
      BorrowedThread thread(id);
      thread.run_to(SYS_getppid, deadline_);
      AgentLoader(process_, id, thread, space, library, deadline_).load(installation_);
    });
    write_log(LogLevel::kInfo, "process {} has the agent, and is no longer traced", process_.pid);
  }

  template <typename Work>
  std::invoke_result_t<Work> guarded(std::string_view doing, Work work) const {
    try {
      return work();
    } catch (const BorrowedThread::Late&) {
      refuse(process_.pid,
             {reason::kInjectFailed,
              std::format("did not {} in time, most likely since a thread of its own keeps the loader's lock", doing),
              std::format("try again, or {}", kRestart)});
    } catch (const Failure& failure) {
      refuse(process_.pid, {reason::kInjectFailed, std::format("could not {}: {}", doing, failure.what()), kRestart});
    }
  }

  [[noreturn]] void refuse_for_no_safe_point() const {
    const std::string seen = join(verdicts_, ", ", [](const auto& one) {
      return (one.second == 1 ? "one " : std::format("each of {} ", one.second)) + one.first;
    });
    refuse(process_.pid, {reason::kNoSafePoint,
                          std::format("had no thread at a safe point in {} s ({}), and is as it was",
                                      std::chrono::duration<double>(timeout_).count(), seen),
                          std::format("raise --timeout, or {}", kRestart)});
  }

  Process process_;
  const Installation& installation_;
  std::chrono::milliseconds timeout_;
  Deadline deadline_ = Clock::now() + timeout_;
  std::map<std::string, int> verdicts_;
};

}  // namespace

void inject_agent(pid_t pid, const Installation& installation, std::chrono::milliseconds timeout) {
  const Process process = require_process(pid);
  const Diagnosis diagnosis = diagnose(process);
  const auto* obstacle = std::get_if<Obstacle>(&diagnosis);
  if (obstacle == nullptr) return;
  if (!obstacle->is_injectable) refuse(process.pid, *obstacle);
  if (const std::optional<Obstacle> lack = machine_obstacle()) refuse(process.pid, from_here(*lack));
  // A tracer is a thread. When this one ends, the kernel lets go of whatever is left.
  std::async(std::launch::async, [&] { Injection(process, installation, timeout).run(); }).get();
  // Another --inject may have come first, and its agent may not listen yet.
  const auto lacks_agent = [pid] {
    const Diagnosis now = diagnose(require_process(pid));
    return std::holds_alternative<Obstacle>(now) && std::get<Obstacle>(now).is_injectable;
  };
  for (const Deadline deadline = Clock::now() + kLeastLoadingTime; lacks_agent() && Clock::now() < deadline;)
    std::this_thread::sleep_for(kRetryPause);
}

}  // namespace warpsight
