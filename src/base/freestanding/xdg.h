#pragma once

#include <array>
#include <climits>
#include <cstdio>

// Where warpsight keeps a user's files, by the XDG base directory specification.
namespace warpsight::xdg {

struct Folder {
  const char* variable;
  const char* in_home;
};
constexpr Folder kState{"XDG_STATE_HOME", ".local/state"};
constexpr Folder kConfig{"XDG_CONFIG_HOME", ".config"};
constexpr Folder kCache{"XDG_CACHE_HOME", ".cache"};

using Path = std::array<char, PATH_MAX>;

// warpsight's own folder there, followed by `rest`. The values may be null. Empty if neither is an absolute path.
inline Path path_in(const Folder& folder, const char* value_of_variable, const char* home, const char* rest = "") {
  Path path{};
  if (value_of_variable != nullptr && *value_of_variable == '/') {
    std::snprintf(path.data(), path.size(), "%s/warpsight%s", value_of_variable, rest);
  } else if (home != nullptr && *home == '/') {
    std::snprintf(path.data(), path.size(), "%s/%s/warpsight%s", home, folder.in_home, rest);
  }
  return path;
}

}  // namespace warpsight::xdg
