#include "core/expr/tokens.h"

#include <array>
#include <cctype>

namespace warpsight::expr {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::size_t name_length(std::string_view rest, std::size_t length) {
  while (length < rest.size() && (is_word(rest[length]) || rest.substr(length).starts_with("::")))
    length += rest[length] == ':' ? 2 : 1;
  return length;
}

std::size_t number_length(std::string_view rest) {
  const bool is_hex = rest.starts_with("0x") || rest.starts_with("0X");
  std::size_t length = 1;
  for (; length < rest.size(); length++) {
    const bool is_exponents_sign =
        !is_hex && (rest[length] == '-' || rest[length] == '+') && std::tolower(rest[length - 1]) == 'e';
    if (!is_word(rest[length]) && rest[length] != '.' && !is_exponents_sign) break;
  }
  return length;
}

std::size_t sign_length(std::string_view rest) {
  constexpr std::array<std::string_view, 19> kLong{"<<=", ">>=", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&",
                                                   "||",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^="};
  for (const std::string_view sign : kLong) {
    if (rest.starts_with(sign)) return sign.size();
  }
  return std::string_view("+-*/%&|^~!<>=?:.,()[]@").find(rest.front()) != std::string_view::npos ? 1 : 0;
}

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  using enum Token::Kind;
  std::vector<Token> tokens;
  for (std::size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;
       at += tokens.back().text.size()) {
    const std::string_view rest = text.substr(at);
    const auto add = [&](Token::Kind kind, std::size_t length) {
      tokens.push_back({kind, rest.substr(0, length), at});
    };
    if (is_digit(rest[0]) || (rest.size() > 1 && rest[0] == '.' && is_digit(rest[1]))) {
      add(kNumber, number_length(rest));
    } else if (is_word(rest[0]) || rest.starts_with("::")) {
      add(kName, name_length(rest, 0));
    } else if (rest[0] == '$') {
      add(kDollar, name_length(rest, rest.starts_with("$$") ? 2 : 1));
    } else if (rest[0] == '\'') {
      const std::size_t end = rest.find('\'', rest.starts_with("'\\") ? 3 : 2);
      if (end == std::string_view::npos) throw Mistake(text, at, "this quote is not closed");
      add(kCharacter, end + 1);
    } else if (const std::size_t length = sign_length(rest); length != 0) {
      add(kSign, length);
    } else {
      throw Mistake(text, at, "this character cannot be in an expression");
    }
  }
  tokens.push_back({kEnd, {}, text.size()});
  return tokens;
}

}  // namespace warpsight::expr
