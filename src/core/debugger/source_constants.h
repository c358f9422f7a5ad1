#pragma once

#include <optional>
#include <string>

namespace warpsight {

// nvcc leaves the constants outside functions out of its debug information, so they are read from the source. Gives
// an expression for the value, such as "(int)(4 * kWarps)"; null unless exactly one line defines the name.
std::optional<std::string> constant_in_source(std::string_view source, std::string_view name);

}  // namespace warpsight
