#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace warpsight {

// What the settings file holds, by the names of table.h. Each value has been checked. Only a list has several.
class Settings {
 public:
  void add(std::string_view name, std::string value) { values_[std::string(name)].push_back(std::move(value)); }
  std::vector<std::string> list(const std::string& name) const;
  std::optional<std::string> value(const std::string& name) const;

  // Gives each variable that is not set its value from here, for this process and those that it starts.
  void export_variables() const;

  bool operator==(const Settings&) const = default;

 private:
  std::map<std::string, std::vector<std::string>> values_;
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
