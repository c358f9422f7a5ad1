#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "core/cubin/frame.h"

namespace warpsight {

// Collects lines for a terminal or a web page. All text passes through here, so no name can bring its own control
// characters.
class Page {
 public:
  enum class Tone : std::uint8_t { kPlain, kStrong, kFaint, kAlarm };

  struct Line {
    std::size_t indent = 0;
    std::string text;  // Empty for a gap.
    Tone tone = Tone::kPlain;
    char map_mark = 0;            // The warps that it describes have this mark in the GPU's map.
    std::optional<Frame> quoted;  // It is this frame's source, and a web page has room for the lines around it.
  };

  explicit Page(bool has_colour) : has_colour_(has_colour) {}

  void line(std::size_t indent, std::string_view text, Tone tone = Tone::kPlain) {
    lines_.push_back({indent, printable(text), tone});
  }

  void gap() { lines_.emplace_back(); }
  Line& last() { return lines_.back(); }
  const std::vector<Line>& lines() const { return lines_; }

  std::string text() const {
    std::string all;
    for (const Line& one : lines_) {
      const bool is_coloured = has_colour_ && one.tone != Tone::kPlain;
      all.append(one.indent, ' ');
      if (is_coloured) all += start_of(one.tone);
      all += one.text;
      all += is_coloured ? "\x1b[0m\n" : "\n";
    }
    return all;
  }

 private:
  static std::string_view start_of(Tone tone) {
    if (tone == Tone::kAlarm) return "\x1b[1;31m";
    return tone == Tone::kStrong ? "\x1b[1m" : "\x1b[2m";
  }

  bool has_colour_;
  std::vector<Line> lines_;
};

}  // namespace warpsight
