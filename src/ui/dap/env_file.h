#pragma once

#include <optional>
#include <string>
#include <vector>

namespace warpsight::dap {

// In the order in which they apply. A variable without a value is removed.
using EnvironmentChanges = std::vector<std::pair<std::string, std::optional<std::string>>>;

// NAME=VALUE, with or without `export` and quotes, and `unset NAME`. Nothing is expanded. Fails, naming the line.
EnvironmentChanges parse_env_file(std::string_view text, const std::string& name);
EnvironmentChanges read_env_file(const std::string& path);

}  // namespace warpsight::dap
