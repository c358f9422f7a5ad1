#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/expr/tokens.h"
#include "core/expr/value.h"

namespace warpsight::expr {

constexpr std::size_t kLongestExpression = 4096;
constexpr std::size_t kDeepestExpression = 100;

// A type as it is written. It is looked up only when it is used, since its module may not be loaded yet.
struct TypeName {
  std::string base;
  std::optional<Space> space;
  std::uint32_t pointers = 0;
  std::optional<std::uint64_t> elements;
};

struct Node {
  enum class Kind : std::uint8_t {
    kLiteral,
    kName,
    kDollar,
    kUnary,
    kBinary,
    kAssign,
    kChoice,
    kMember,
    kIndex,
    kCast,
    kSizeOf,
    kCoordinates,
    kCall
  };

  Kind kind{};
  std::size_t position = 0;
  std::string text;  // The name, or the operator.
  std::vector<Node> operands;
  Value literal;
  TypeName type;
  std::size_t depth = 1;
};

// A C-like expression. Parsing needs no program, and throws Mistake.
struct Expression {
  std::string text;
  Node root;

  static Expression parse(std::string_view text);
  // Null if `text` is not written like a type.
  static std::optional<TypeName> parse_type(std::string_view text);
};

bool assigns(const Node& node);
// In brackets, unless an operator can be put beside it as it is.
std::string as_operand(const std::string& expression);

}  // namespace warpsight::expr
