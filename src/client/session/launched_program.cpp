#include "client/session/launched_program.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <ranges>

#include "agent/protocol/environment.h"
#include "base/child_process.h"
#include "base/failure.h"
#include "os/process/agent_link.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> environment_with(const std::vector<std::pair<std::string, std::string>>& variables) {
  std::map<std::string, std::string> all;
  for (char* const* entry = environ; *entry != nullptr; entry++)
    all[std::string(*entry, std::strcspn(*entry, "="))] = *entry;
  for (const auto& [name, value] : variables) all[name] = std::format("{}={}", name, value);
  const auto entries = std::views::values(all);
  return {entries.begin(), entries.end()};
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

// posix_spawn cannot change the folder in the oldest glibc that we run on.
pid_t start(const Launch& launch, const std::vector<std::string>& environment) {
  const std::vector<char*> arguments = pointers_to(launch.command);
  const std::vector<char*> variables = pointers_to(environment);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot start the program");
  const Descriptor failure(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    std::signal(SIGPIPE, SIG_DFL);
    for (int stream = 0; stream < 3; stream++) dup2(launch.streams[stream], stream);
    if (launch.folder.empty() || chdir(launch.folder.c_str()) == 0)
      execvpe(arguments.front(), arguments.data(), variables.data());
    const int error = errno;
    _exit(write(ends[1], &error, sizeof error) > 0 ? 127 : 126);
  }
  int error = child < 0 ? errno : 0;
  close(ends[1]);
  if (child > 0 && read(failure.get(), &error, sizeof error) > 0) waitpid(child, nullptr, 0);
  if (error != 0)
    fail("cannot run {}: {}; check its name, PATH and permissions", launch.command.front(), error_text(error));
  return child;
}

}  // namespace

LaunchedProgram::LaunchedProgram(const Launch& launch) {
  if (!launch.folder.empty() && !fs::is_directory(launch.folder))
    fail("the program's folder {} does not exist", launch.folder);
  std::string folder = fs::absolute(fs::temp_directory_path() / "warpsight-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) fail_errno("cannot make " + folder);
  ticket_folder_ = folder;
  auto variables = launch.variables;
  variables.insert(variables.begin(), {protocol::kWaitForDebuggerVariable, "all"});
  variables.emplace_back(protocol::kWaitTicketVariable, ticket_folder_ / "pid");
  try {
    ticket_lock_ = Descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    if (flock(ticket_lock_.get(), LOCK_SH) != 0) fail_errno("cannot lock " + folder);
    pid_ = start(launch, environment_with(variables));
  } catch (const Failure&) {
    fs::remove(ticket_folder_);
    throw;
  }
}

LaunchedProgram::~LaunchedProgram() {
  std::error_code ignored;
  fs::remove_all(ticket_folder_, ignored);
}

std::optional<pid_t> LaunchedProgram::waiting_process() const {
  std::error_code missing;
  const auto pid =
      static_cast<pid_t>(std::strtol(fs::read_symlink(ticket_folder_ / "pid", missing).c_str(), nullptr, 10));
  return pid > 0 && ask_agent(pid, protocol::Operation::kStatus) ? std::optional(pid) : std::nullopt;
}

std::optional<int> LaunchedProgram::exit_code() {
  if (!wait_status_) wait_status_ = wait_for_child(pid_, Clock::now());
  if (!wait_status_) return std::nullopt;
  return WIFEXITED(*wait_status_) ? WEXITSTATUS(*wait_status_) : 128 + WTERMSIG(*wait_status_);
}

std::string LaunchedProgram::ending() const {
  const int status = wait_status_.value_or(0);
  if (WIFEXITED(status)) return std::format("exited with status {}", WEXITSTATUS(status));
  return std::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

void LaunchedProgram::kill() {
  if (exit_code()) return;
  killpg(pid_, SIGKILL);
  wait_status_ = wait_for_child(pid_, Deadline::max());
}

}  // namespace warpsight
