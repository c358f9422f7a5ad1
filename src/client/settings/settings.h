#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace warpsight {

// Each is checked, and spelled as its flag or variable takes it. docs/settings.md describes them.
struct Settings {
  std::optional<std::string> on_fault;
  std::optional<std::string> on_fault_exec;
  std::optional<std::string> snapshot_folder;
  std::optional<std::string> log;
  std::optional<std::string> timeout;
  std::optional<std::string> nvdisasm;
  std::vector<std::string> source_maps;
  std::optional<std::string> record;
  std::optional<std::string> pacing;
  std::optional<std::string> hang_timeout;
  std::optional<std::string> on_hang;
  std::optional<int> looks;

  bool operator==(const Settings&) const = default;
};

// toml++ recurses once for each part of a dotted key, so a larger file could overflow the stack.
constexpr std::size_t kLargestSettingsFile = 16 << 10;

// Null if neither XDG_CONFIG_HOME nor HOME says where.
std::optional<std::filesystem::path> settings_path();

// Fails with `name`, the line and what to write instead.
Settings parse_settings(std::string_view text, const std::string& name);

// Empty without a file.
Settings load_settings();

}  // namespace warpsight
