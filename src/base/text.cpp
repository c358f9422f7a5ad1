#include "base/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/failure.h"

namespace warpsight {
namespace {

// The length of the character that starts `text`, or 0 if a terminal must not see it.
std::size_t harmless_character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 3> kLowestHarmless{0xa0, 0x800, 0x10000};
  const bool is_valid = code >= kLowestHarmless[length - 2] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_valid && !reorders ? length : 0;
}

std::size_t edit_distance(std::string_view typed, std::string_view name) {
  std::vector<std::size_t> costs(name.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const unsigned char letter : typed) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); i++) {
      const std::size_t replaced = diagonal + (std::tolower(letter) == name[i - 1] ? 0 : 1);
      diagonal = std::exchange(costs[i], std::min({replaced, costs[i] + 1, costs[i - 1] + 1}));
    }
  }
  return costs.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_character_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += std::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return std::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return std::format("{} B", bytes);
  const int power = (std::bit_width(bytes) - 1) / 10;
  return std::format("{:.1f} {}", std::ldexp(static_cast<double>(bytes), -10 * power), kUnits[power]);
}

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-+=/.,:@").find(c) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [text](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string ranges_text(std::span<const std::uint32_t> numbers, std::string_view separator, std::size_t width) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] - numbers[last] <= 1) last++;
    ranges.push_back(std::format("{:0{}}", numbers[first], width));
    if (numbers[last] > numbers[first]) ranges.back() += std::format("-{:0{}}", numbers[last], width);
  }
  return join(ranges, separator);
}

std::string seconds_text(std::chrono::milliseconds duration) {
  return std::format("{:g} s", std::chrono::duration<double>(duration).count());
}

bool is_near(std::string_view word, std::string_view name) {
  return edit_distance(word, name) <= (word.size() + 2) / 3;
}

std::string_view nearest_name(std::string_view word, std::span<const std::string_view> names) {
  // Letters that the longer one merely adds count little, so that "warn" is "warning" and "logfile" is "log".
  return std::ranges::min(names, {}, [word](std::string_view name) {
    const std::size_t added = std::max(word.size(), name.size()) - std::min(word.size(), name.size());
    return (3 * edit_distance(word, name)) - (2 * added);
  });
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 6> kUnits{
      {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}}};
  constexpr double kLongest = 30 * 24 * 3600e3;
  const std::string_view word = trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const auto* unit =
      std::ranges::find(kUnits, trimmed(word.substr(end - word.data())), &std::pair<std::string_view, double>::first);
  if (error != std::errc() || unit == kUnits.end())
    fail("'{}' is not a duration: write it as 500ms, 30s, 10m or 2h", text);
  const double milliseconds = number * unit->second;
  if (std::isnan(milliseconds) || milliseconds < 1 || milliseconds > kLongest) {
    fail("the duration '{}' is out of range: it must be from 1ms to 720h", text);
  }
  return std::chrono::milliseconds(std::llround(milliseconds));
}

}  // namespace warpsight
