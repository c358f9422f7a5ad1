#include "core/debugger/log_message.h"

#include "base/text.h"
#include "core/expr/format.h"

namespace warpsight {

std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); at++) {
    const char c = text[at];
    if (quote != 0) {
      at += c == '\\' ? 1 : 0;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == ',' && depth == 0) {
      pieces.push_back(trimmed(text.substr(start, at - start)));
      start = at + 1;
    } else {
      depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
    }
  }
  pieces.push_back(trimmed(text.substr(start)));
  return pieces;
}

std::string text_or_problem(const expr::Expression& expression, expr::Scope& scope, char letter) {
  try {
    return expr::format(referent(evaluate(expression, scope), scope), scope, {letter});
  } catch (const Failure& failure) {
    return std::format("<{}>", failure.what());
  }
}

LogMessage LogMessage::from_braces(std::string_view text) {
  LogMessage message;
  message.source_ = text;
  for (std::size_t at = 0; at < text.size(); at++) {
    const bool is_doubled = text.substr(at).starts_with("{{") || text.substr(at).starts_with("}}");
    if (text[at] != '{' || is_doubled) {
      message.parts_.back().before += text[at];
      at += is_doubled ? 1 : 0;
      continue;
    }
    const std::size_t end = text.find('}', at);
    if (end == std::string_view::npos) throw expr::Mistake(text, at, "this brace is not closed");
    message.parts_.back().value = expr::Expression::parse(text.substr(at + 1, end - at - 1));
    message.parts_.emplace_back();
    at = end;
  }
  return message;
}

LogMessage LogMessage::from_printf(std::string_view text) {
  const std::vector<std::string_view> pieces = split_at_commas(text);
  const std::string_view form = pieces.front();
  if (form.size() < 2 || form.front() != '"' || form.back() != '"')
    throw expr::Mistake(text, 0, "a format in double quotes is missing here");
  LogMessage message;
  message.source_ = text;
  for (std::size_t at = 1; at + 1 < form.size(); at++) {
    Part& part = message.parts_.back();
    if (form[at] == '\\' || form.substr(at).starts_with("%%")) {
      at++;
      if (form[at] != 'n' || at + 2 < form.size()) part.before += form[at] == 'n' || form[at] == 't' ? ' ' : form[at];
    } else if (form[at] != '%') {
      part.before += form[at];
    } else {
      if (message.parts_.size() == pieces.size()) throw expr::Mistake(form, at, "there is no value for this");
      at = form.find_first_not_of("0123456789.+-# hlz", at + 1);
      part.letter = form[at] == 'X' || form[at] == 'p'                                 ? 'x'
                    : std::string_view("xoc").find(form[at]) != std::string_view::npos ? form[at]
                                                                                       : '\0';
      part.value = expr::Expression::parse(pieces[message.parts_.size()]);
      message.parts_.emplace_back();
    }
  }
  if (message.parts_.size() < pieces.size()) fail("the format has no place for '{}'", pieces.back());
  return message;
}

std::string LogMessage::text_in(expr::Scope& scope) const {
  std::string text;
  for (const Part& part : parts_)
    text += part.before + (part.value ? text_or_problem(*part.value, scope, part.letter) : "");
  return text;
}

}  // namespace warpsight
