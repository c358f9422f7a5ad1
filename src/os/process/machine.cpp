#include "os/process/machine.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/numbers.h"
#include "os/process/process.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

// The table of an older driver ends early, so nothing newer than this may be called.
constexpr std::pair<std::uint32_t, std::uint32_t> kOldestApi{12, 8};

constexpr const char* kDebuggerLibrary = "libcudadebugger.so.1";

fs::path path_of(void* library) {
  link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map->l_name;
}

}  // namespace

std::variant<Driver, Obstacle> load_driver() {
  constexpr const char* kFindIt =
      "install NVIDIA's driver, start the container with 'docker run --gpus all', or give warpsight the program's "
      "LD_LIBRARY_PATH";
  Driver driver{dlopen("libcuda.so.1", RTLD_NOW), {}};
  if (driver.library == nullptr)
    return Obstacle{reason::kNoDriver, std::format("the CUDA driver cannot be loaded ({})", dlerror()), kFindIt};
  driver.path = path_of(driver.library);
  using Number = std::uint32_t*;
  const auto get_version =
      reinterpret_cast<int (*)(Number, Number, Number)>(dlsym(driver.library, "cudbgGetAPIVersion"));
  if (get_version == nullptr || get_version(&driver.api_major, &driver.api_minor, &driver.api_revision) != 0) {
    return Obstacle{reason::kNoDriver,
                    std::format("{} has no Debugger API, so it may be the toolkit's stub", driver.path.string()),
                    "take its folder out of LD_LIBRARY_PATH; 'ldconfig -p | grep libcuda' shows the driver's"};
  }
  if (std::pair(driver.api_major, driver.api_minor) < kOldestApi) {
    return Obstacle{reason::kOldDriver,
                    std::format("the driver has Debugger API {}.{}, and {}.{} is the oldest that works",
                                driver.api_major, driver.api_minor, kOldestApi.first, kOldestApi.second),
                    "update the driver to 570 or newer; 'nvidia-smi' shows its version"};
  }
  return driver;
}

std::variant<fs::path, Obstacle> load_debugger_library(const Driver& driver) {
  void* library = dlopen((driver.path.parent_path() / kDebuggerLibrary).c_str(), RTLD_LAZY);
  if (library == nullptr) library = dlopen(kDebuggerLibrary, RTLD_LAZY);
  if (library != nullptr) return path_of(library);
  return Obstacle{reason::kNoDebuggerLibrary,
                  std::format("the driver's debugger library cannot be loaded ({})", dlerror()),
                  "install the driver's package that has it, and run 'ldconfig'; a container gets it from a current "
                  "NVIDIA Container Toolkit"};
}

std::vector<fs::path> device_files() {
  std::vector<fs::path> files{"/dev/nvidiactl", "/dev/nvidia-uvm"};
  std::error_code ignored;
  std::erase_if(files, [&ignored](const fs::path& file) { return !fs::exists(file, ignored); });
  return files;
}

std::optional<Obstacle> device_obstacle() {
  for (const fs::path& file : device_files()) {
    if (access(file.c_str(), R_OK | W_OK) == 0) continue;
    return Obstacle{
        reason::kNoDeviceAccess, std::format("this user cannot open {} ({})", file.string(), error_text(errno)),
        std::format("join its group, with 'sudo usermod -aG $(stat -c %G {}) $USER', and log in again", file.string())};
  }
  return std::nullopt;
}

Obstacle watchdog_obstacle(std::string_view gpu) {
  return {reason::kWatchdog, std::format("{} has a display's watchdog, so it may not be stopped", gpu),
          "run the program on another, with 'CUDA_VISIBLE_DEVICES=N warpsight run -- COMMAND'"};
}

std::optional<int> ptrace_scope() {
  const std::optional<std::string> text = read_text("/proc/sys/kernel/yama/ptrace_scope");
  return text ? std::optional(leading_number<int>(*text)) : std::nullopt;
}

std::optional<Obstacle> ptrace_scope_obstacle() {
  const int scope = ptrace_scope().value_or(0);
  if (scope == 2 && !has_capability(CAP_SYS_PTRACE)) {
    return Obstacle{reason::kPtraceScope, "Yama's ptrace_scope is 2, which leaves debugging to root",
                    "run warpsight with sudo, or 'sudo sysctl kernel.yama.ptrace_scope=1'"};
  }
  if (scope >= 3) {
    return Obstacle{reason::kPtraceScope, "Yama's ptrace_scope is 3, which forbids all debugging until the next boot",
                    "lower the setting that 'grep -r ptrace_scope /etc/sysctl*' finds, and reboot"};
  }
  return std::nullopt;
}

std::optional<Obstacle> machine_obstacle() {
  const auto driver = load_driver();
  if (const auto* obstacle = std::get_if<Obstacle>(&driver)) return *obstacle;
  const auto library = load_debugger_library(std::get<Driver>(driver));
  if (const auto* obstacle = std::get_if<Obstacle>(&library)) return *obstacle;
  if (auto obstacle = device_obstacle()) return obstacle;
  return ptrace_scope_obstacle();
}

}  // namespace warpsight
