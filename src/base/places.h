#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/environment.h"

namespace warpsight {

// warpsight's own folder in the XDG state folder. It may not exist yet.
std::filesystem::path state_folder();

// The same, by the variables of another process.
using VariableLookUp = std::function<std::string(const char*)>;
std::filesystem::path state_folder_by(const VariableLookUp& variable);

// Its folder in the XDG folder for settings. Null if neither XDG_CONFIG_HOME nor HOME says where.
std::optional<std::filesystem::path> config_folder();

// The same for what can be made again.
std::optional<std::filesystem::path> cache_folder();

// A shell leaves the ~ alone in "--flag=~/x", and so does a file of variables.
std::filesystem::path with_home_expanded(const std::string& path,
                                         const VariableLookUp& variable = environment_variable);

// Where this program was when first asked, so that a long-lived process starts the copy that has replaced it.
const std::string& own_executable();

// A file of this installation, given its path from the command's folder.
std::filesystem::path installed_path(const std::filesystem::path& from_bin);

std::string host_name();

}  // namespace warpsight
