#include "client/doctor/bundle.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/log.h"
#include "base/text.h"
#include "client/settings/settings.h"
#include "client/settings/table.h"
#include "os/process/process_environment.h"
#include "os/process/process_tree.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestLog = 1 << 20;

// Not WARPSIGHT_ON_FAULT_EXEC: a command that posts a report may well hold a token.
constexpr std::array kHarmlessVariables{"NSIGHT_CUDA_DEBUGGER",
                                        "WARPSIGHT_ON_FAULT",
                                        "WARPSIGHT_SNAPSHOT_DIR",
                                        "WARPSIGHT_LOG",
                                        "WARPSIGHT_NVDISASM",
                                        "WARPSIGHT_WAIT_FOR_DEBUGGER",
                                        "LD_PRELOAD",
                                        "LD_LIBRARY_PATH",
                                        "CUDA_HOME",
                                        "CUDA_VISIBLE_DEVICES",
                                        "CUDA_DEVICE_ORDER",
                                        "CUDA_MODULE_LOADING",
                                        "CUDA_INJECTION64_PATH",
                                        "CUDA_MPS_PIPE_DIRECTORY",
                                        "CUDA_DEVICE_WAITS_ON_EXCEPTION",
                                        "NVIDIA_VISIBLE_DEVICES",
                                        "NVIDIA_DRIVER_CAPABILITIES",
                                        "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"};

std::string variables_of(pid_t pid) {
  const auto environment = ProcessEnvironment::at_start(pid);
  std::string text;
  for (const char* name : kHarmlessVariables) {
    if (const std::optional<std::string> value = environment[name])
      text += printable(std::format("{}={}", name, *value)) + "\n";
  }
  return text;
}

std::string system_text() {
  utsname system{};
  uname(&system);
  std::string text = std::format("{} {} {}\nglibc {}\nuser {}\n", system.sysname, system.release, system.machine,
                                 gnu_get_libc_version(), geteuid());
  const std::string release = read_text("/etc/os-release").value_or("");
  for (const std::string_view line : split(release, "\n")) {
    if (line.starts_with("PRETTY_NAME=")) text += std::format("{}\n", line);
  }
  return text + read_text("/proc/driver/nvidia/version").value_or("");
}

std::string processes_text() {
  std::string text;
  for (const ListedProcess& listed : list_processes(Listing::kCuda).processes) {
    const auto* obstacle = std::get_if<Obstacle>(&listed.diagnosis);
    text += std::format("{:{}}{} ({}), user {}: {}\n", "", 2 * listed.depth, listed.process.pid, listed.process.name,
                        listed.process.user, obstacle != nullptr ? obstacle->reason.code : "attachable");
  }
  return text;
}

std::string settings_text() {
  try {
    const Settings settings = load_settings();
    std::string text;
    for (const Setting& setting : all_settings()) {
      // A user's command could hold a secret.
      for (const std::string& value : settings.list(std::string(setting.name)))
        text += std::format("{} {}\n", setting.name, setting.name == "on-fault-exec" ? "is set" : "= " + value);
    }
    return text;
  } catch (const Failure&) {
    return "They cannot be read.\n";
  }
}

// The process's variable could name any file, so only lines that begin as ours do are taken.
bool is_log_line(std::string_view line) {
  const std::vector<std::string_view> words = split(line.substr(0, 64), " ");
  return words.size() > 2 && words[0].ends_with('Z') && std::ranges::count(protocol::kLogLevelNames, words[1]) > 0;
}

std::string end_of_log(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  std::string tail(std::clamp<off_t>(size, 0, kLongestLog), '\0');
  if (pread(file.get(), tail.data(), tail.size(), size - static_cast<off_t>(tail.size())) < 0)
    return "There is none.\n";
  std::string text;
  for (const std::string_view line : split(tail, "\n")) {
    if (is_log_line(line)) text.append(line).append("\n");
  }
  return text;
}

std::vector<fs::path> log_files(std::optional<pid_t> pid) {
  std::vector<fs::path> files;
  const std::string theirs = pid ? ProcessEnvironment::at_start(*pid)[protocol::kLogVariable].value_or("") : "";
  for (const std::string& setting : {environment_variable(protocol::kLogVariable), theirs}) {
    if (const std::string_view file = protocol::split_log_choice(setting).file; !file.empty()) files.emplace_back(file);
  }
  if (const fs::path usual = protocol::usual_log_path().data(); !usual.empty()) files.push_back(usual);
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  return files;
}

// A secret can also stand in a path, or in the text of an error.
void remove_secrets(std::string& text, const ProcessEnvironment& environment) {
  constexpr std::size_t kShortestSecret = 8;
  for (const std::string_view entry : environment.entries()) {
    const std::string_view name = entry.substr(0, entry.find('='));
    const std::string_view value = entry.substr(std::min(name.size() + 1, entry.size()));
    const auto is_in_name = [name](std::string_view word) { return name.find(word) != std::string_view::npos; };
    if (value.size() < kShortestSecret ||
        std::ranges::none_of(std::array{"TOKEN", "SECRET", "KEY", "PASS", "CREDENTIAL", "AUTH"}, is_in_name))
      continue;
    const std::string mark = std::format("<{}>", name);
    for (std::size_t at = 0; (at = text.find(value, at)) != std::string::npos; at += mark.size())
      text.replace(at, value.size(), mark);
  }
}

}  // namespace

void write_bundle(const fs::path& path, const std::string& findings, std::optional<pid_t> pid) {
  std::string text;
  const auto add = [&text](const std::string& title, const std::string& body) {
    text += std::format("== {} ==\n", printable(title));
    for (const std::string_view line : split(body, "\n")) text += printable(line) + "\n";
    text += "\n";
  };
  add("Checks", findings);
  add("System", system_text());
  add("CUDA processes", processes_text());
  add("Settings", settings_text());
  add("Variables", variables_of(getpid()));
  if (pid) add(std::format("Variables of process {}", *pid), variables_of(*pid));
  for (const fs::path& log : log_files(pid)) add("Log " + log.string(), end_of_log(log));
  remove_secrets(text, ProcessEnvironment::at_start(getpid()));
  if (pid) remove_secrets(text, ProcessEnvironment::at_start(*pid));

  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) fail("cannot write the bundle {}: {}", path.string(), error_text(errno));
  write_all(file.get(), bytes_in(text), "the bundle " + path.string());
}

}  // namespace warpsight
