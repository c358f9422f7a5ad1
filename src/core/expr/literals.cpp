#include "core/expr/literals.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>

#include "core/expr/floats.h"

namespace warpsight::expr {
namespace {

template <typename Number, typename... Base>
std::optional<Number> whole(std::string_view digits, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

std::optional<Value> character(std::string_view inner) {
  std::optional<std::uint8_t> code;
  if (inner.size() == 1) {
    code = inner[0];
  } else if (inner.starts_with("\\x")) {
    code = whole<std::uint8_t>(inner.substr(2), 16);
  } else if (inner.starts_with('\\')) {
    const std::size_t known = inner.size() == 2 ? std::string_view("ntr\\'\"").find(inner[1]) : std::string_view::npos;
    code = known != std::string_view::npos ? std::optional<std::uint8_t>("\n\t\r\\'\""[known])
                                           : whole<std::uint8_t>(inner.substr(1), 8);
  }
  return code ? std::optional(Value::of(builtin_type("char"), *code)) : std::nullopt;
}

std::optional<Value> real(std::string_view text) {
  const Type& type = builtin_type(text.ends_with('f') ? "float" : "double");
  const std::optional<double> number = whole<double>(text.substr(0, text.size() - (text.ends_with('f') ? 1 : 0)));
  return number ? std::optional(Value::of(type, encode_float(type, *number))) : std::nullopt;
}

std::optional<Value> integer(std::string_view text) {
  const std::string_view suffix = text.substr(text.find_last_not_of("ul") + 1);
  text.remove_suffix(suffix.size());
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : text.starts_with('0') ? 8 : 10;
  const std::optional<std::uint64_t> number = whole<std::uint64_t>(text.substr(base == 16 || base == 2 ? 2 : 0), base);
  if (!number) return std::nullopt;
  const bool wants_unsigned = suffix.find('u') != std::string_view::npos;
  const std::uint64_t most_narrow = wants_unsigned || base != 10 ? 0xffffffff : 0x7fffffff;
  const bool is_long = suffix.find('l') != std::string_view::npos || *number > most_narrow;
  const bool is_unsigned = wants_unsigned || *number >> (is_long ? 63 : 31) != 0;
  return Value::of(builtin_type(std::string(is_unsigned ? "unsigned " : "") + (is_long ? "long" : "int")), *number);
}

}  // namespace

std::optional<Value> value_of_literal(const Token& token) {
  if (token.kind == Token::Kind::kCharacter) return character(token.text.substr(1, token.text.size() - 2));
  std::string text(token.text);
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return !text.starts_with("0x") && text.find_first_of(".e") != std::string::npos ? real(text) : integer(text);
}

}  // namespace warpsight::expr
