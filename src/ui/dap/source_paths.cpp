#include "ui/dap/source_paths.h"

#include <algorithm>
#include <filesystem>

namespace warpsight::dap {
namespace {

namespace fs = std::filesystem;

bool is_windows_path(std::string_view path) { return path.size() > 1 && path[1] == ':'; }

std::string normal_path(std::string path) {
  if (is_windows_path(path)) {
    std::ranges::replace(path, '\\', '/');
    path.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(path.front())));
  }
  path = fs::path(path).lexically_normal();
  if (path.ends_with('/')) path.pop_back();
  return path;
}

// What follows the folder, from its slash on. Both are normal.
std::optional<std::string> below(const std::string& folder, const std::string& path) {
  if (path != folder && !path.starts_with(folder + "/")) return std::nullopt;
  return path.substr(folder.size());
}

bool may_be_equal(std::optional<std::uint64_t> one, std::optional<std::uint64_t> other) {
  return !one || !other || one == other;
}

}  // namespace

std::string file_name_of(const std::string& path) { return fs::path(normal_path(path)).filename(); }

std::optional<std::uint64_t> size_of_file(const std::string& path) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(path, error);
  return error ? std::nullopt : std::optional(size);
}

SourcePaths::SourcePaths(std::vector<SourceFiles::Mapping> mappings, const std::vector<std::string>& folders)
    : mappings_(std::move(mappings)) {
  for (SourceFiles::Mapping& mapping : mappings_)
    mapping = {normal_path(mapping.built_in), normal_path(mapping.found_in)};
  std::ranges::stable_sort(mappings_, std::greater(), [](const auto& mapping) { return mapping.built_in.size(); });
  std::ranges::transform(folders, std::back_inserter(folders_), normal_path);
}

std::optional<std::string> SourcePaths::mapped(const std::string& built) const {
  for (const SourceFiles::Mapping& mapping : mappings_) {
    const std::optional<std::string> rest = below(mapping.built_in, normal_path(built));
    if (!rest) continue;
    std::string path = mapping.found_in + *rest;
    if (is_windows_path(path)) std::ranges::replace(path, '/', '\\');
    return path;
  }
  return std::nullopt;
}

std::string SourcePaths::unmapped(const std::string& local) const {
  for (const SourceFiles::Mapping& mapping : mappings_) {
    if (const auto rest = below(mapping.found_in, normal_path(local))) return mapping.built_in + *rest;
  }
  return local;
}

bool SourcePaths::is_in_a_folder(const std::string& path) const {
  return std::ranges::any_of(folders_, [&](const std::string& folder) { return below(folder, path).has_value(); });
}

std::optional<std::string> SourcePaths::search_folders(const CompiledFile& file) const {
  const std::string path = normal_path(file.path);
  if (mapped(path) || is_in_a_folder(path)) return std::nullopt;
  for (std::size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    for (const std::string& folder : folders_) {
      std::string candidate = folder + path.substr(slash);
      if (const auto size = size_of_file(candidate); size && may_be_equal(size, file.size)) return candidate;
    }
  }
  return std::nullopt;
}

std::optional<Json> SourcePaths::find(const CompiledFile& file) {
  const auto [known, is_new] = found_.try_emplace(file);
  if (!is_new) return known->second;
  const std::string named = mapped(file.path).value_or(normal_path(file.path));
  // Without a size, a name in the folders proves less than the file at the compiler's own path.
  const std::optional<std::string> copy = file.size || !size_of_file(named) ? search_folders(file) : std::nullopt;
  const std::string path = copy.value_or(named);
  const std::optional<std::uint64_t> size = size_of_file(path);
  if (!size) return std::nullopt;
  Json source{{"name", file_name_of(path)}, {"path", fs::absolute(path)}};
  if (!may_be_equal(size, file.size)) source["origin"] = "changed since it was compiled";
  if (copy && !file.size) source["origin"] = "matched by its name alone";
  return known->second = source;
}

bool SourcePaths::is_same(const CompiledFile& file, const CompiledFile& opened) const {
  const std::string built = normal_path(file.path);
  const std::string local = normal_path(opened.path);
  const std::string named = normal_path(mapped(built).value_or(built));
  std::error_code missing;
  if (named == local || fs::equivalent(named, local, missing)) return true;
  if (named != built || is_in_a_folder(built) || !may_be_equal(file.size, opened.size)) return false;
  return std::ranges::any_of(folders_, [&](const std::string& folder) {
    const std::optional<std::string> rest = below(folder, local);
    return rest && built.ends_with(*rest);
  });
}

}  // namespace warpsight::dap
