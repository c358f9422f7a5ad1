#include "core/expr/expression.h"

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/text.h"
#include "core/expr/literals.h"

namespace warpsight::expr {
namespace {

using Kind = Node::Kind;
using TokenKind = Token::Kind;

// 0 for anything but a binary operator. "@" binds as it does in gdb.
int precedence_of(const Token& token) {
  constexpr std::array<std::string_view, 11> kLevels{
      " || ", " && ", " | ", " ^ ", " & ", " == != ", " < <= > >= ", " << >> ", " @ ", " + - ", " * / % "};
  if (token.kind != TokenKind::kSign) return 0;
  const std::string spaced = std::format(" {} ", token.text);
  const auto* level = std::ranges::find_if(
      kLevels, [&](std::string_view signs) { return signs.find(spaced) != std::string_view::npos; });
  return level != kLevels.end() ? static_cast<int>(level - kLevels.begin()) + 1 : 0;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {
    if (text.size() > kLongestExpression)
      fail("the expression has {} characters, and the limit is {}", with_commas(text.size()),
           with_commas(kLongestExpression));
    tokens_ = tokenize(text);
  }

  Node whole_expression() {
    Node node = assignment();
    if (next().kind != TokenKind::kEnd)
      mistake(next().text == ")" ? "this bracket closes nothing" : "an operator is missing before this");
    return node;
  }

  std::optional<TypeName> whole_type() {
    const std::optional<TypeName> type = type_name();
    return next().kind == TokenKind::kEnd ? type : std::nullopt;
  }

 private:
  const Token& next(std::size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& take() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }

  bool accept(std::string_view text) {
    if (next().text != text) return false;
    at_++;
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) mistake(std::format("'{}' is missing here", text));
  }

  [[noreturn]] void mistake(const std::string& problem) const { throw Mistake(text_, next().position, problem); }

  void check_depth(std::size_t depth) const {
    if (depth > kDeepestExpression)
      mistake(std::format("the expression is nested more than {} deep", kDeepestExpression));
  }

  void add_operand(Node& node, Node operand) const {
    node.depth = std::max(node.depth, operand.depth + 1);
    check_depth(node.depth);
    node.operands.push_back(std::move(operand));
  }

  template <typename... Operands>
  Node make(Kind kind, const Token& token, Operands... operands) const {
    Node node{kind, token.position, std::string(token.text), {}, {}, {}};
    (add_operand(node, std::move(operands)), ...);
    return node;
  }

  // Every way back into the grammar goes through here, so that no input can exhaust the stack.
  Node nested(Node (Parser::*rule)()) {
    check_depth(++nesting_);
    Node node = (this->*rule)();
    nesting_--;
    return node;
  }

  Node assignment() {
    Node left = binary(1);
    const Token& sign = next();
    if (accept("?")) {
      Node if_true = nested(&Parser::assignment);
      expect(":");
      return make(Kind::kChoice, sign, std::move(left), std::move(if_true), nested(&Parser::assignment));
    }
    if (sign.kind != TokenKind::kSign || !sign.text.ends_with('=')) return left;
    take();
    return make(Kind::kAssign, sign, std::move(left), nested(&Parser::assignment));
  }

  Node binary(int lowest) {
    Node left = unary();
    while (precedence_of(next()) >= lowest) {
      const Token& sign = take();
      left = make(Kind::kBinary, sign, std::move(left), binary(precedence_of(sign) + 1));
    }
    return left;
  }

  Node unary() {
    const Token& first = next();
    if (first.kind == TokenKind::kSign && first.text.size() == 1 && first.text.find_first_of("+-!~*&") == 0) {
      take();
      return make(Kind::kUnary, first, nested(&Parser::unary));
    }
    const bool is_size = accept("sizeof");
    const std::optional<TypeName> type = bracketed_type();
    if (!is_size && !type) return postfix(primary());
    Node node = is_size && type ? make(Kind::kSizeOf, first)
                                : make(is_size ? Kind::kSizeOf : Kind::kCast, first, nested(&Parser::unary));
    node.type = type.value_or(TypeName());
    return node;
  }

  // "(a)" is a cast if `a` can only be a type, or if an operand follows.
  std::optional<TypeName> bracketed_type() {
    const std::size_t start = at_;
    if (std::optional<TypeName> type = accept("(") ? type_name() : std::nullopt; type && accept(")")) {
      const bool is_operand = next().kind == TokenKind::kSign
                                  ? next().text == "(" || next().text == "!" || next().text == "~"
                                  : next().kind != TokenKind::kEnd;
      // A variable may well be called "half" or "bf16".
      const bool is_builtin =
          find_builtin_type(type->base) != nullptr && type->base != "half" && !type->base.starts_with("bf");
      if (type->space || type->pointers > 0 || is_builtin || is_operand) return type;
    }
    at_ = start;
    return std::nullopt;
  }

  std::optional<TypeName> type_name() {
    TypeName type;
    while (next().kind == TokenKind::kName || next().text == "@") {
      if (accept("@")) {
        const auto* space = std::ranges::find(kSpaceNames, take().text);
        if (space == kSpaceNames.end()) return std::nullopt;
        type.space = static_cast<Space>(space - kSpaceNames.begin());
      } else if (!accept("const") && !accept("volatile") && !accept("struct") && !accept("class") && !accept("enum") &&
                 !accept("union")) {
        type.base.append(type.base.empty() ? "" : " ").append(take().text);
      }
    }
    if (type.base.empty() || (next().text == "<" && !add_template_arguments(type.base))) return std::nullopt;
    for (; next().text == "*" || next().text == "const"; take()) type.pointers += next().text == "*" ? 1 : 0;
    if (next().text == "[" && next(1).kind == TokenKind::kNumber && next(2).text == "]") {
      type.elements = leading_number<std::uint64_t>(next(1).text);
      at_ += 3;
    }
    return type;
  }

  bool add_template_arguments(std::string& name) {
    const std::size_t start = next().position;
    for (int open = 0; next().kind != TokenKind::kEnd && next().text != ")";) {
      const Token& token = take();
      open += token.text == "<" ? 1 : token.text == ">" ? -1 : token.text == ">>" ? -2 : 0;
      if (open > 0) continue;
      name += text_.substr(start, token.position + token.text.size() - start);
      return true;
    }
    return false;
  }

  Node postfix(Node node) {
    while (true) {
      const Token& sign = next();
      if (accept("[")) {
        node = make(Kind::kIndex, sign, std::move(node), nested(&Parser::assignment));
        expect("]");
      } else if (accept(".") || accept("->")) {
        if (next().kind != TokenKind::kName) mistake("the name of a member is missing here");
        node = make(Kind::kMember, take(), std::move(node));
      } else if (sign.text == "(") {
        mistake("functions cannot be called on the GPU; there are isnan, isinf, abs, min and max");
      } else {
        return node;
      }
    }
  }

  Node literal(const std::optional<Value>& value) {
    if (!value) mistake("this is not a number or a character that C++ knows, or it is too large");
    Node node = make(Kind::kLiteral, take());
    node.literal = *value;
    return node;
  }

  Node coordinates() {
    if (next().text != "blockIdx" && next().text != "threadIdx")
      mistake("blockIdx or threadIdx is missing here, as in @blockIdx(1,0,0)");
    Node node = make(Kind::kCoordinates, take());
    expect("(");
    do {
      add_operand(node, nested(&Parser::assignment));
    } while (node.operands.size() < 3 && accept(","));
    expect(")");
    return node;
  }

  Node call(std::size_t operands) {
    Node node = make(Kind::kCall, take());
    while (node.operands.size() < operands) {
      expect(node.operands.empty() ? "(" : ",");
      add_operand(node, nested(&Parser::assignment));
    }
    expect(")");
    return node;
  }

  Node primary() {
    const Token& token = next();
    if (token.kind == TokenKind::kNumber || token.kind == TokenKind::kCharacter)
      return literal(value_of_literal(token));
    if (token.text == "true" || token.text == "false")
      return literal(Value::of(builtin_type("bool"), token.text == "true" ? 1 : 0));
    if (token.text == "nullptr" || token.text == "NULL") return literal(Value::of(builtin_type("void").pointer(), 0));
    if (next(1).text == "(" && (token.text == "isnan" || token.text == "isinf" || token.text == "abs")) return call(1);
    if (next(1).text == "(" && (token.text == "min" || token.text == "max")) return call(2);
    if (token.text == "NAN" || token.text == "INFINITY")
      return literal(Value::of(builtin_type("float"), token.text == "NAN" ? 0x7fc00000 : 0x7f800000));
    if (token.kind == TokenKind::kName) return make(Kind::kName, take());
    if (token.kind == TokenKind::kDollar) return make(Kind::kDollar, take());
    if (accept("@")) return coordinates();
    if (!accept("(")) mistake("a value is missing here");
    Node inner = nested(&Parser::assignment);
    expect(")");
    return inner;
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  std::size_t nesting_ = 0;
};

}  // namespace

Expression Expression::parse(std::string_view text) { return {std::string(text), Parser(text).whole_expression()}; }

std::optional<TypeName> Expression::parse_type(std::string_view text) { return Parser(text).whole_type(); }

bool assigns(const Node& node) {
  return node.kind == Node::Kind::kAssign || std::ranges::any_of(node.operands, assigns);
}

std::string as_operand(const std::string& expression) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_$.[]").find(c) != std::string_view::npos;
  };
  return std::ranges::all_of(expression, is_plain) ? expression : "(" + expression + ")";
}

}  // namespace warpsight::expr
