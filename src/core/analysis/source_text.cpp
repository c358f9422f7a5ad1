#include "core/analysis/source_text.h"

#include <filesystem>

#include "base/descriptor.h"

namespace warpsight {

std::optional<std::string> read_source(const std::string& path) {
  constexpr std::uintmax_t kLargest = 32 << 20;
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  return error || size == 0 || size > kLargest ? std::nullopt : read_text(path);
}

std::vector<std::string_view> lines_in(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    lines.push_back(line.substr(0, line.find_last_not_of('\r') + 1));
  }
  return lines;
}

}  // namespace warpsight
