#pragma once

#include <filesystem>
#include <string>

namespace warpsight {

// warpsight's own folder in the XDG state folder. It may not exist yet.
std::filesystem::path state_folder();

// Where this program was when first asked, so that a long-lived process starts the copy that has replaced it.
const std::string& own_executable();

std::string host_name();

}  // namespace warpsight
