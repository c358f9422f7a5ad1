#include "report/source_files.h"

#include <algorithm>

#include "base/descriptor.h"
#include "base/text.h"

namespace warpsight {
namespace {

// The path comes from the program being debugged, and may name anything.
std::optional<std::string> read_source(const std::string& path) {
  constexpr std::uintmax_t kLargest = 32 << 20;
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  return error || size == 0 || size > kLargest ? std::nullopt : read_text(path);
}

}  // namespace

std::string SourceFiles::local_path(const std::string& path) const {
  for (const Mapping& mapping : mappings_) {
    const std::string folder = mapping.built_in + (mapping.built_in.ends_with('/') ? "" : "/");
    if (path.starts_with(folder)) return mapping.found_in + "/" + path.substr(folder.size());
  }
  return path;
}

std::optional<std::string> SourceFiles::line_of(const Frame& frame) {
  if (!frame.file || !frame.line) return std::nullopt;
  const auto [known, is_new] = contents_.try_emplace(*frame.file);
  std::optional<std::string>& content = known->second;
  if (is_new) content = read_source(local_path(*frame.file));
  if (!content || content->size() != frame.file_size.value_or(content->size())) {
    if (!frame.library) (content ? changed_ : missing_).insert(*frame.file);
    return std::nullopt;
  }
  std::string_view rest = *content;
  for (std::uint32_t number = 1; number < *frame.line; number++) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos) return std::nullopt;
    rest.remove_prefix(end + 1);
  }
  std::string line(trimmed(rest.substr(0, rest.find('\n'))));
  std::ranges::replace(line, '\t', ' ');
  return line;
}

}  // namespace warpsight
