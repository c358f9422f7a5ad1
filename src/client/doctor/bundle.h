#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace warpsight {

// Writes one text file for a bug report: `findings`, the system, the CUDA processes, the settings and the end of the
// log. It holds no program's arguments, and of the environment only what is on a list.
void write_bundle(const std::filesystem::path& path, const std::string& findings, std::optional<pid_t> pid);

}  // namespace warpsight
