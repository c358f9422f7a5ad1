#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

namespace warpsight {

// Null unless all of `text` is a number that fits.
template <std::integral Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// The same for text that starts with "0x".
inline std::optional<std::uint64_t> parse_hex(std::string_view text) {
  return text.starts_with("0x") || text.starts_with("0X") ? parse_number<std::uint64_t>(text.substr(2), 16)
                                                          : std::nullopt;
}

// The number with which `text` starts, or 0. For text that the kernel or a tool has written.
template <std::integral Number>
Number leading_number(std::string_view text, int base = 10) {
  Number number = 0;
  std::from_chars(text.begin(), text.end(), number, base);
  return number;
}

}  // namespace warpsight
