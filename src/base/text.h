#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace warpsight {

// `text` made safe for a terminal: control characters, direction overrides and broken UTF-8 become \xNN.
std::string printable(std::string_view text);

// 270336 gives "270,336".
std::string with_commas(std::uint64_t number);

// "1 warp", "8,448 warps".
std::string counted(std::uint64_t number, std::string_view noun);

// "512 B", "3.2 MiB".
std::string size_text(std::uint64_t bytes);

// One word of a POSIX shell that stands for exactly `text`.
std::string shell_quoted(std::string_view text);

std::string_view trimmed(std::string_view text);

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

// Leaves out empty pieces.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// The items, each as `text_of` gives it, with `separator` between them.
template <typename Items, typename TextOf = std::identity>
std::string join(const Items& items, std::string_view separator, TextOf text_of = {}) {
  std::string text;
  for (std::string_view before; const auto& item : items) {
    text.append(std::exchange(before, separator));
    if constexpr (std::is_integral_v<std::remove_cvref_t<decltype(std::invoke(text_of, item))>>) {
      text += std::to_string(std::invoke(text_of, item));
    } else {
      text += std::invoke(text_of, item);
    }
  }
  return text;
}

// Sorted numbers as "0-3,7", each with at least `width` digits.
std::string ranges_text(std::span<const std::uint32_t> numbers, std::string_view separator, std::size_t width = 1);

// "1.5 s"
std::string seconds_text(std::chrono::milliseconds duration);

// The one of `names` that takes the fewest edits to reach from `word`, whatever its case.
std::string_view nearest_name(std::string_view word, std::span<const std::string_view> names);

// Whether `word` could be a slip of the hand for `name`.
bool is_near(std::string_view word, std::string_view name);

// Reads "90", "1.5s", "200ms", "10m" or "2h"; a bare number is seconds. From 1 ms to 30 days.
std::chrono::milliseconds parse_duration(std::string_view text);

}  // namespace warpsight
