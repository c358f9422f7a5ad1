#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace warpsight {

// One line of a call stack. It holds no load address, so equal code gives equal frames in every process.
struct Frame {
  std::optional<std::string> function;   // Without template arguments; null where the code is in no known module.
  std::optional<std::string> full_name;  // With them.
  std::optional<std::string> file;
  std::optional<std::uint32_t> line;
  std::optional<std::uint64_t> file_size;  // When it was compiled.
  bool inlined = false;
  bool library = false;  // Judged by the path of the file.
  std::optional<std::string> module;
  std::optional<std::string> symbol;  // That of the function which holds the instruction.
  std::uint64_t offset = 0;           // Of the instruction within `symbol`.
  // NOLINTNEXTLINE(readability-redundant-member-init): so that it may be left out.
  std::optional<std::string> source{};  // The line's text, for code that was compiled from a string.

  bool operator==(const Frame&) const = default;
};

inline bool is_users_line(const Frame& frame) { return frame.line && !frame.library; }

inline bool lacks_lines(std::span<const Frame> frames) {
  return !frames.empty() && std::ranges::none_of(frames, [](const Frame& frame) { return frame.line.has_value(); });
}

}  // namespace warpsight
