#include "core/report/frame_names.h"

#include <algorithm>
#include <filesystem>
#include <format>

#include "core/cubin/names.h"

namespace warpsight {

constexpr std::size_t kLongestPiece = 160;

std::string shortened(std::string text, bool is_full) {
  if (is_full || text.size() <= kLongestPiece) return text;
  std::size_t end = kLongestPiece;
  while (end > 0 && (text[end] & 0xc0) == 0x80) end--;  // Not within a character.
  text.resize(end);
  return text + "...";
}

std::string display_name(const std::optional<std::string>& full_name, bool is_full) {
  if (!full_name) return "an unknown kernel";
  return is_full ? *full_name : shortened(fold_templates(*full_name, "<...>"), false);
}

const Frame* own_frame(std::span<const Frame> frames) {
  const auto own = std::ranges::find_if(frames, is_users_line);
  if (own != frames.end()) return &*own;
  return frames.empty() ? nullptr : &frames.front();
}

std::string place_text(const Frame& frame, bool with_folder) {
  if (!frame.file || !frame.line) return std::format("+{:#x}", frame.offset);
  return std::format("{}:{}", with_folder ? *frame.file : std::filesystem::path(*frame.file).filename().string(),
                     *frame.line);
}

}  // namespace warpsight
