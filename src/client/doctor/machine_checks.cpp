#include "client/doctor/machine_checks.h"

#include <unistd.h>

#include "base/environment.h"
#include "base/text.h"
#include "client/reports/snapshot_folder.h"
#include "client/settings/settings.h"
#include "core/cubin/disassembler.h"
#include "os/process/machine.h"
#include "os/process/process_tree.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

// The file that libcuda.so.1 links to is named after the driver's version.
std::string describe(const Driver& driver) {
  std::error_code ignored;
  std::string text = fs::weakly_canonical(driver.path, ignored);
  const std::string module = read_text("/sys/module/nvidia/version").value_or("");
  return module.empty() ? text : std::format("{}; kernel module {}", text, trimmed(module));
}

Check check_devices() {
  if (const std::optional<Obstacle> obstacle = device_obstacle()) return Check::failed("devices", *obstacle);
  const std::string names = join(device_files(), " and ", &fs::path::native);
  return names.empty() ? Check::skipped("devices", "there is no /dev/nvidiactl")
                       : Check::ok("devices", "this user may open " + names);
}

// One that is missing is made when it is needed, so its nearest ancestor counts.
Check check_folder(const std::string& name, const fs::path& folder, bool is_made, const std::string& fix) {
  fs::path existing = folder;
  std::error_code ignored;
  while (is_made && !fs::exists(existing, ignored) && existing.has_relative_path()) existing = existing.parent_path();
  if (access((existing / ".").c_str(), W_OK | X_OK) == 0) return Check::ok(name, folder.string() + " can be written");
  return Check::warning(name, {reason::kFolderUnwritable,
                               std::format("{} cannot be written ({})", folder.string(), error_text(errno)), fix});
}

}  // namespace

Check check_process(pid_t pid) {
  const Process process = require_process(pid);
  const std::string subject = std::format("process {} ({}) ", process.pid, process.name);
  Diagnosis diagnosis = diagnose_from_here(process);
  auto* obstacle = std::get_if<Obstacle>(&diagnosis);
  if (obstacle == nullptr) return Check::ok("process", subject + "can be attached to");
  obstacle->cause.insert(0, subject);
  return Check::failed("process", *obstacle);
}

Check check_settings() {
  const std::optional<fs::path> path = settings_path();
  try {
    load_settings();
  } catch (const Failure& failure) {
    return Check::failed("settings", {reason::kBadSettings, failure.what(), "correct the file, or remove it"});
  }
  std::error_code ignored;
  if (path && fs::exists(*path, ignored)) return Check::ok("settings", path->string());
  return Check::ok("settings", path ? "the defaults; there is no " + path->string() : "the defaults");
}

Checks check_driver() {
  const auto loaded = load_driver();
  if (const auto* obstacle = std::get_if<Obstacle>(&loaded))
    return {Check::failed("driver", *obstacle), check_devices()};
  const auto& driver = std::get<Driver>(loaded);
  const auto library = load_debugger_library(driver);
  const auto* lack = std::get_if<Obstacle>(&library);
  return {Check::ok("driver", describe(driver)),
          Check::ok("debugger-api",
                    std::format("{}.{}, revision {}", driver.api_major, driver.api_minor, driver.api_revision)),
          lack != nullptr ? Check::failed("debugger-library", *lack)
                          : Check::ok("debugger-library", std::get<fs::path>(library)),
          check_devices()};
}

Check check_yama() {
  if (const std::optional<Obstacle> obstacle = ptrace_scope_obstacle()) return Check::failed("yama", *obstacle);
  const std::optional<int> scope = ptrace_scope();
  if (!scope) return Check::ok("yama", "not in this kernel");
  return Check::ok("yama", std::format("ptrace_scope is {}{}", *scope, *scope > 0 ? ", so --inject needs root" : ""));
}

Check check_nvdisasm() {
  const auto lack = [](const std::string& cause, const std::string& fix) {
    return Check::warning(
        "nvdisasm",
        {reason::kNoNvdisasm,
         cause + ", so machine code is not shown, and a fault in a function with rare instructions lacks its address",
         fix});
  };
  try {
    const std::string path = find_nvdisasm();
    if (access(path.c_str(), X_OK) == 0) return Check::ok("nvdisasm", path);
    return lack(path + " cannot be run",
                std::format("correct or remove {}, or the setting 'nvdisasm'", kNvdisasmVariable));
  } catch (const Failure&) {
    return lack("it is not in PATH, $CUDA_HOME/bin, /usr/local/cuda/bin or a Python environment", kHowToGetNvdisasm);
  }
}

Checks check_folders() {
  const std::string choose = "choose another with 'warpsight run --snapshot-dir DIR'";
  const std::string temporary = environment_variable("TMPDIR");
  Checks checks{check_folder("runtime-folder", temporary.empty() ? "/tmp" : temporary, false,
                             "choose another with 'export TMPDIR=DIR'")};
  try {
    checks.push_back(check_folder("snapshot-folder", snapshot_folder(), true, choose));
  } catch (const Failure& failure) {
    checks.push_back(Check::warning("snapshot-folder", {reason::kFolderUnwritable, failure.what(), choose}));
  }
  return checks;
}

}  // namespace warpsight
