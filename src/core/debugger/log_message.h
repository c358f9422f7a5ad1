#pragma once

#include "core/expr/evaluate.h"

namespace warpsight {

// What a log point prints: text with expressions in it.
class LogMessage {
 public:
  // "i is {i}"; "{{" and "}}" stand for braces.
  static LogMessage from_braces(std::string_view text);
  // gdb's form: "i is %d\n", i
  static LogMessage from_printf(std::string_view text);

  // A value that cannot be had says why in its place.
  std::string text_in(expr::Scope& scope) const;
  const std::string& source() const { return source_; }

 private:
  struct Part {
    std::string before;
    std::optional<expr::Expression> value;
    char letter = 0;
  };

  std::string source_;
  std::vector<Part> parts_{1};
};

// Splits at the commas that are outside brackets and quotes.
std::vector<std::string_view> split_at_commas(std::string_view text);

// The expression's value, or in angle brackets why there is none.
std::string text_or_problem(const expr::Expression& expression, expr::Scope& scope, char letter = 0);

}  // namespace warpsight
