#include "base/subprocess.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/failure.h"
#include "base/numbers.h"

namespace warpsight {
namespace {

std::vector<std::string> environment_with(const Variables& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; entry++) entries.emplace_back(*entry);
  for (const auto& [name, value] : changes) {
    const std::string start = name + "=";
    std::erase_if(entries, [&start](const std::string& entry) { return entry.starts_with(start); });
    entries.push_back(start + value);
  }
  return entries;
}

// Runs between vfork and exec, in the parent's memory, so it allocates nothing. Returns errno if it fails.
int become_program(const Subprocess::Options& options, std::span<const Descriptor> descriptors, char* const* arguments,
                   char* const* environment) {
  struct sigaction by_default{};
  by_default.sa_handler = SIG_DFL;
  for (int number = 1; number < NSIG; number++) sigaction(number, &by_default, nullptr);
  sigprocmask(SIG_SETMASK, &by_default.sa_mask, nullptr);
  if (options.has_own_session) setsid();
  for (int place = 0; const Descriptor& descriptor : descriptors) {
    if (dup2(descriptor.get(), place++) < 0) return errno;
  }
  if (options.folder.empty() || chdir(options.folder.c_str()) == 0)
    execvpe(options.program.c_str(), arguments, environment);
  return errno;
}

// Not posix_spawn, which cannot change the folder in the oldest glibc that we run on.
[[gnu::noinline]] pid_t spawn(const Subprocess::Options& options, std::span<const Descriptor> descriptors,
                              char* const* arguments, char* const* environment, volatile int& error) {
  // NOLINTNEXTLINE(bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child < 0) error = errno;
  if (child != 0) return child;
  error = become_program(options, descriptors, arguments, environment);
  _exit(127);
}

}  // namespace

std::optional<int> ExitStatus::code() const {
  return WIFEXITED(wait_status) ? std::optional(WEXITSTATUS(wait_status)) : std::nullopt;
}

int ExitStatus::shell_code() const { return code().value_or(128 + WTERMSIG(wait_status)); }

std::string ExitStatus::text() const {
  if (WIFEXITED(wait_status)) return std::format("exited with status {}", WEXITSTATUS(wait_status));
  return std::format("was ended by signal {} ({})", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
}

Subprocess::Subprocess(const Options& options) {
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  std::vector<Descriptor> copies;  // Above the child's numbers, so that placing one never replaces another.
  copies.reserve(options.descriptors.size());
  for (const int given : options.descriptors)
    copies.emplace_back(fcntl(given >= 0 ? given : nothing.get(), F_DUPFD_CLOEXEC, options.descriptors.size()));
  const std::vector<std::string> environment = environment_with(options.variables);

  // None of our handlers may run in the child.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  volatile int error = 0;
  pid_ = spawn(options, copies, pointers_to(options.arguments).data(), pointers_to(environment).data(), error);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error == 0) return;
  if (pid_ > 0) wait();
  fail("cannot run {}: {}; check its name, PATH and permissions", options.program, error_text(error));
}

std::optional<ExitStatus> Subprocess::wait_until(Deadline deadline) {
  for (int status = 0; !status_;) {
    const pid_t ended = waitpid(pid_, &status, deadline == Deadline::max() ? 0 : WNOHANG);
    if (ended > 0 || (ended < 0 && errno != EINTR)) return status_ = ExitStatus{status};
    if (Clock::now() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return status_;
}

ExitStatus Subprocess::wait() { return wait_until(Deadline::max()).value_or(ExitStatus()); }

void Subprocess::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

void Subprocess::signal_group(int number) const {
  if (!status_) killpg(pid_, number);
}

void Subprocess::kill() {
  signal(SIGKILL);
  wait();
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](const auto& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

void close_descriptors_from(int first) {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    open.push_back(leading_number<int>(entry.path().filename().native()));
  }
  for (const int fd : open) {
    if (fd >= first) close(fd);
  }
}

}  // namespace warpsight
