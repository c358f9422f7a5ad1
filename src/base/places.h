#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "base/environment.h"

namespace warpsight {

// warpsight's own folder in the XDG state folder. It may not exist yet.
std::filesystem::path state_folder();

// The same, by the variables of another process.
using VariableLookUp = std::function<std::string(const char*)>;
std::filesystem::path state_folder_by(const VariableLookUp& variable);

// A shell leaves the ~ alone in "--flag=~/x", and so does a file of variables.
std::filesystem::path with_home_expanded(const std::string& path,
                                         const VariableLookUp& variable = environment_variable);

// Where this program was when first asked, so that a long-lived process starts the copy that has replaced it.
const std::string& own_executable();

std::string host_name();

}  // namespace warpsight
