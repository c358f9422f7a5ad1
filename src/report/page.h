#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace warpsight {

// Collects lines for a terminal. All text passes through here, so no name can bring its own control characters.
class Page {
 public:
  enum class Tone : std::uint8_t { kPlain, kStrong, kFaint, kAlarm };

  explicit Page(bool has_colour) : has_colour_(has_colour) {}

  void line(std::size_t indent, std::string_view text, Tone tone = Tone::kPlain) {
    const bool is_coloured = has_colour_ && tone != Tone::kPlain;
    text_.append(indent, ' ');
    if (is_coloured) text_ += start_of(tone);
    text_ += printable(text);
    text_ += is_coloured ? "\x1b[0m\n" : "\n";
  }

  void gap() { text_ += '\n'; }
  const std::string& text() const { return text_; }

 private:
  static std::string_view start_of(Tone tone) {
    if (tone == Tone::kAlarm) return "\x1b[1;31m";
    return tone == Tone::kStrong ? "\x1b[1m" : "\x1b[2m";
  }

  bool has_colour_;
  std::string text_;
};

}  // namespace warpsight
