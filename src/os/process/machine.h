#pragma once

#include <filesystem>
#include <optional>
#include <variant>
#include <vector>

#include "os/process/reasons.h"

// What this machine must have for any attach. `doctor`, `ps` and the engine all ask here, so they give the same
// reasons.
namespace warpsight {

struct Driver {
  void* library = nullptr;
  std::filesystem::path path;
  std::uint32_t api_major = 0;
  std::uint32_t api_minor = 0;
  std::uint32_t api_revision = 0;
};

// Loads libcuda, but does not start CUDA.
std::variant<Driver, Obstacle> load_driver();

// The path of the driver's debugger back end.
std::variant<std::filesystem::path, Obstacle> load_debugger_library(const Driver& driver);

std::vector<std::filesystem::path> device_files();
std::optional<Obstacle> device_obstacle();

Obstacle watchdog_obstacle(std::string_view gpu);

// Null without Yama.
std::optional<int> ptrace_scope();
std::optional<Obstacle> ptrace_scope_obstacle();

// The first of all the above. It loads the driver.
std::optional<Obstacle> machine_obstacle();

}  // namespace warpsight
