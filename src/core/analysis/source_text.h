#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpsight {

// Null unless it is a regular file of a source's size. The path comes from the debugged program, and may name anything.
std::optional<std::string> read_source(const std::string& path);

// Without their line ends. Empty lines count.
std::vector<std::string_view> lines_in(std::string_view text);

}  // namespace warpsight
