#include "core/render/source_files.h"

#include <algorithm>

#include "base/descriptor.h"
#include "base/text.h"
#include "core/analysis/source_text.h"

namespace warpsight {
Frame source_place_of(const HostFrame& frame) {
  return {.file = frame.file,
          .line = frame.line,
          .file_size = frame.file_size,
          .library = frame.library || !frame.file_size};
}

std::string SourceFiles::local_path(const std::string& path) const {
  for (const Mapping& mapping : mappings_) {
    const std::string folder = mapping.built_in + (mapping.built_in.ends_with('/') ? "" : "/");
    if (path.starts_with(folder)) return mapping.found_in + "/" + path.substr(folder.size());
  }
  return path;
}

void SourceFiles::quote(const Frame& frame, std::uint32_t first, std::uint32_t last, Quotes& quotes) {
  for (std::string& line : lines_of(frame, first, last)) quotes[frame.file.value_or("")][first++] = std::move(line);
}

void SourceFiles::offer(const Quotes& quotes) {
  for (const auto& [file, lines] : quotes) offered_[file].insert(lines.begin(), lines.end());
}

std::vector<std::string> SourceFiles::offered_lines(const std::string& file, std::uint32_t first, std::uint32_t last) {
  std::vector<std::string> lines;
  if (!offered_.contains(file)) return lines;
  const auto& known = offered_.at(file);
  for (std::uint32_t number = first; number <= last && known.contains(number); number++)
    lines.push_back(known.at(number));
  return lines;
}

std::vector<std::string> SourceFiles::lines_of(const Frame& frame, std::uint32_t first, std::uint32_t last) {
  if (!frame.file) return {};
  const auto [known, is_new] = contents_.try_emplace(*frame.file);
  std::optional<std::string>& content = known->second;
  if (is_new) content = read_source(local_path(*frame.file));
  if (!content || content->size() != frame.file_size.value_or(content->size())) {
    std::vector<std::string> lines = offered_lines(*frame.file, first, last);
    if (!frame.library && !offered_.contains(*frame.file)) (content ? changed_ : missing_).insert(*frame.file);
    return lines;
  }
  std::vector<std::string> lines;
  const std::vector<std::string_view> all = lines_in(*content);
  for (std::size_t number = std::max(first, 1U); number <= std::min<std::size_t>(last, all.size()); number++)
    std::ranges::replace(lines.emplace_back(all[number - 1]), '\t', ' ');
  return lines;
}

std::optional<std::string> SourceFiles::line_of(const Frame& frame) {
  if (frame.source) return frame.source;
  const std::vector<std::string> lines =
      frame.line ? lines_of(frame, *frame.line, *frame.line) : std::vector<std::string>();
  return lines.empty() ? std::nullopt : std::optional<std::string>(trimmed(lines.front()));
}

}  // namespace warpsight
