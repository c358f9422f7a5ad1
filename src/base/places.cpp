#include "base/places.h"

#include <unistd.h>

#include <array>

#include "base/environment.h"
#include "base/failure.h"

namespace warpsight {

std::filesystem::path state_folder() { return state_folder_by(environment_variable); }

std::filesystem::path state_folder_by(const VariableLookUp& variable) {
  if (const std::filesystem::path state = variable("XDG_STATE_HOME"); state.is_absolute()) return state / "warpsight";
  if (const std::filesystem::path home = variable("HOME"); home.is_absolute()) return home / ".local/state/warpsight";
  fail("neither XDG_STATE_HOME nor HOME is set");
}

std::filesystem::path with_home_expanded(const std::string& path, const VariableLookUp& variable) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const std::string home = variable("HOME");
  if (!home.starts_with('/')) fail("'{}' needs HOME, which is not set", path);
  return home + path.substr(1);
}

const std::string& own_executable() {
  static const std::string path = std::filesystem::read_symlink("/proc/self/exe");
  return path;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace warpsight
