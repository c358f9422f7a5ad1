#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warpsight {

// A statement of a Python function that gives one name a value.
struct Assignment {
  std::uint32_t first_line = 0;
  std::uint32_t last_line = 0;
  bool is_carried = false;  // It is a loop's last, so until that has run the value is one from before the loop.
};

// The one whose value the name has as `line` begins. Null if there is none, or if that depends on the way taken.
std::optional<Assignment> assignment_before(std::string_view source, std::string_view name, std::uint32_t line);

}  // namespace warpsight
