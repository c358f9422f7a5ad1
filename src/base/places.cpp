#include "base/places.h"

#include <unistd.h>

#include <array>

#include "base/environment.h"
#include "base/failure.h"
#include "base/freestanding/xdg.h"

namespace warpsight {

namespace {

std::filesystem::path folder_by(const xdg::Folder& folder, const VariableLookUp& variable) {
  return xdg::path_in(folder, variable(folder.variable).c_str(), variable("HOME").c_str()).data();
}

std::optional<std::filesystem::path> folder_if_known(const xdg::Folder& kind) {
  const std::filesystem::path folder = folder_by(kind, environment_variable);
  return folder.empty() ? std::nullopt : std::optional(folder);
}

}  // namespace

std::filesystem::path state_folder() { return state_folder_by(environment_variable); }

std::filesystem::path state_folder_by(const VariableLookUp& variable) {
  std::filesystem::path folder = folder_by(xdg::kState, variable);
  if (folder.empty()) fail("neither XDG_STATE_HOME nor HOME is set");
  return folder;
}

std::optional<std::filesystem::path> config_folder() { return folder_if_known(xdg::kConfig); }

std::optional<std::filesystem::path> cache_folder() { return folder_if_known(xdg::kCache); }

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

std::filesystem::path installed_path(const std::filesystem::path& from_bin) {
  return (std::filesystem::path(own_executable()).parent_path() / from_bin).lexically_normal();
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace warpsight
