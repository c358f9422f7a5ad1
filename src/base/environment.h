#pragma once

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

namespace warpsight {

using Variables = std::vector<std::pair<std::string, std::string>>;

// Empty if it is not set.
inline std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace warpsight
