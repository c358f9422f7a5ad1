#include "os/process/process.h"

#include <dirent.h>
#include <pwd.h>
#include <unistd.h>

#include <format>

#include "base/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"
#include "os/process/job_place.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

// A process can end at any moment, so errors end the listing quietly.
std::vector<pid_t> numbers_in(const fs::path& folder) {
  std::vector<pid_t> numbers;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return numbers;
  while (const dirent* entry = readdir(listing)) {
    if (const auto number = leading_number<pid_t>(entry->d_name); number > 0) numbers.push_back(number);
  }
  closedir(listing);
  return numbers;
}

struct Status {
  Process thread;
  pid_t process = 0;
  int threads = 0;
};

std::optional<Status> read_status(pid_t id) {
  const std::optional<std::string> text = read_text(proc_path(id, "status"));
  if (!text) return std::nullopt;
  Status status;
  Process& thread = status.thread;
  thread.pid = thread.inner_pid = id;
  for (const std::string_view line : split(*text, "\n")) {
    const std::string_view key = line.substr(0, line.find(':'));
    const std::string_view value = trimmed(line.substr(line.find(':') + 1));
    if (key == "Name") thread.name = value;
    if (key == "State" && !value.empty()) thread.state = value.front();
    if (key == "Tgid") status.process = leading_number<pid_t>(value);
    if (key == "PPid") thread.parent = leading_number<pid_t>(value);
    if (key == "TracerPid") thread.tracer = leading_number<pid_t>(value);
    if (key == "NSpid") thread.inner_pid = leading_number<pid_t>(value.substr(value.rfind('\t') + 1));
    if (key == "Threads") status.threads = leading_number<int>(value);
    if (key == "CapEff") thread.capabilities = leading_number<std::uint64_t>(value, 16);
    if (key == "x86_Thread_features") thread.has_shadow_stack = value.find("shstk") != std::string_view::npos;
    if (key == "Gid") thread.group = leading_number<gid_t>(value.substr(value.find('\t') + 1));
    for (const std::string_view group : split(key == "Groups" ? value : "", " "))
      thread.other_groups.push_back(leading_number<gid_t>(group));
    if (key == "Uid") {
      thread.real_user = leading_number<uid_t>(value);
      thread.user = leading_number<uid_t>(value.substr(value.find('\t') + 1));
    }
  }
  return status.process != 0 ? std::optional(status) : std::nullopt;
}

}  // namespace

fs::path proc_path(pid_t pid, std::string_view file) { return std::format("/proc/{}/{}", pid, file); }

fs::path link_target(const fs::path& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

std::string Process::command() const {
  const std::string line = read_text(proc_path(pid, "cmdline")).value_or("");
  const std::string joined = join(split(line, {"\0", 1}), " ");
  return joined.empty() ? name : joined;
}

bool Process::is_main_thread_exiting() const {
  constexpr std::size_t kFlagsAfterName = 6;
  constexpr std::uint32_t kExiting = 4;
  const std::string line = read_text(proc_path(pid, "stat")).value_or(")");
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), " ");
  return fields.size() > kFlagsAfterName && (leading_number<std::uint32_t>(fields[kFlagsAfterName]) & kExiting) != 0;
}

std::string Process::user_name() const {
  const passwd* entry = getpwuid(user);
  return entry != nullptr ? entry->pw_name : std::to_string(user);
}

std::optional<Process> find_process(pid_t pid) {
  const std::optional<Status> status = read_status(pid);
  if (!status || (status->thread.state == 'Z' && status->threads <= 1)) return std::nullopt;
  return status->process == pid ? status->thread : find_process(status->process);
}

std::optional<Process> find_thread(pid_t thread) {
  const std::optional<Status> status = read_status(thread);
  return status ? std::optional(status->thread) : std::nullopt;
}

std::vector<Process> ancestors_of(const Process& process) {
  constexpr std::size_t kDeepest = 1000;  // Pids can be reused while we read.
  std::vector<Process> ancestors;
  for (auto next = find_process(process.parent); next && ancestors.size() < kDeepest; next = find_process(next->parent))
    ancestors.push_back(*next);
  return ancestors;
}

std::vector<pid_t> all_pids() { return numbers_in("/proc"); }
std::vector<pid_t> threads_of(pid_t pid) { return numbers_in(proc_path(pid, "task")); }

bool has_capability(int capability) { return find_process(getpid()).value_or(Process()).has_capability(capability); }

double seconds_in(const timespec& time) {
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

std::optional<double> start_time_of(pid_t pid) {
  constexpr std::size_t kStartField = 19;  // After the name, which may hold anything.
  const std::string text = read_text(proc_path(pid, "stat")).value_or("");
  const std::vector<std::string_view> fields = split(std::string_view(text).substr(text.rfind(')') + 1), " ");
  if (fields.size() <= kStartField) return std::nullopt;
  timespec now{};
  timespec since_boot{};
  clock_gettime(CLOCK_REALTIME, &now);
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  const auto ticks = static_cast<double>(leading_number<std::uint64_t>(fields[kStartField]));
  return seconds_in(now) - seconds_in(since_boot) + (ticks / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

ProcessFacts facts_of(pid_t pid) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::optional<Process> process = find_process(pid);
  return {pid, host.data(), process ? process->command() : "", {}, job_place_of(pid)};
}

}  // namespace warpsight
