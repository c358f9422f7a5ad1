#include "host/process.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <format>

#include "base/descriptor.h"
#include "base/text.h"
#include "protocol/environment.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNul("\0", 1);

fs::path proc_path(pid_t pid, std::string_view file) { return std::format("/proc/{}/{}", pid, file); }

template <typename Number>
Number number_in(std::string_view text) {
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// A process can end at any moment, so errors end the listing quietly.
template <typename Visit>
void for_each_entry(const fs::path& folder, Visit visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    visit(entry->path());
  }
}

fs::path link_target(const fs::path& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

}  // namespace

std::string Process::command() const {
  const std::string line = read_text(proc_path(pid, "cmdline")).value_or("");
  std::string joined;
  for (const std::string_view word : split(line, kNul)) joined.append(joined.empty() ? "" : " ").append(word);
  return joined.empty() ? name : joined;
}

std::string Process::user_name() const {
  const passwd* entry = getpwuid(user);
  return entry != nullptr ? entry->pw_name : std::to_string(user);
}

std::optional<Process> find_process(pid_t pid) {
  const std::optional<std::string> status = read_text(proc_path(pid, "status"));
  if (!status) return std::nullopt;
  Process process;
  int threads = 0;
  for (const std::string_view line : split(*status, "\n")) {
    const std::string_view value = trimmed(line.substr(line.find(':') + 1));
    if (line.starts_with("Name:")) process.name = value;
    if (line.starts_with("State:") && !value.empty()) process.state = value.front();
    if (line.starts_with("Tgid:")) process.pid = number_in<pid_t>(value);
    if (line.starts_with("PPid:")) process.parent = number_in<pid_t>(value);
    if (line.starts_with("Threads:")) threads = number_in<int>(value);
    if (const auto users = line.starts_with("Uid:") ? split(value, "\t") : std::vector<std::string_view>();
        users.size() >= 3) {
      process.user = number_in<uid_t>(users[1]);
    }
  }
  if (process.pid == 0 || (process.state == 'Z' && threads <= 1)) return std::nullopt;
  return process.pid == pid ? process : find_process(process.pid);
}

std::vector<Process> all_processes() {
  std::vector<Process> all;
  for_each_entry("/proc", [&all](const fs::path& path) {
    const auto pid = number_in<pid_t>(path.filename().native());
    if (auto process = pid > 0 ? find_process(pid) : std::nullopt) all.push_back(std::move(*process));
  });
  return all;
}

std::optional<Libraries> libraries_of(pid_t pid) {
  const std::optional<std::string> maps = read_text(proc_path(pid, "maps"));
  if (!maps) return std::nullopt;
  return Libraries{maps->find(protocol::kAgentFileName) != std::string::npos,
                   maps->find("/libcuda.so") != std::string::npos};
}

std::optional<std::string> start_variable(pid_t pid, std::string_view name) {
  const std::string environment = read_text(proc_path(pid, "environ")).value_or("");
  for (const std::string_view entry : split(environment, kNul)) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return std::string(entry.substr(name.size() + 1));
  }
  return std::nullopt;
}

bool has_gpu_open(pid_t pid) {
  bool is_open = false;
  for_each_entry(proc_path(pid, "fd"),
                 [&is_open](const fs::path& link) { is_open |= link_target(link) == "/dev/nvidiactl"; });
  return is_open;
}

bool shares_namespace(pid_t pid, std::string_view kind) {
  return link_target(proc_path(pid, "ns") / kind) == link_target(fs::path("/proc/self/ns") / kind);
}

ProcessFacts facts_of(pid_t pid) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::optional<Process> process = find_process(pid);
  return {pid, host.data(), process ? process->command() : "", {}};
}

}  // namespace warpsight
