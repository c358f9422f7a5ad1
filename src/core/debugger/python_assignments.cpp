#include "core/debugger/python_assignments.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "core/analysis/source_text.h"

namespace warpsight {
namespace {

struct Statement {
  std::uint32_t first_line;
  std::uint32_t last_line;
  std::size_t indent;
  std::string text;  // Without comments, strings, and what is in the brackets of a call or an index.
  const Statement* parent;

  bool is_loop() const { return text.starts_with("for ") || text.starts_with("while "); }

  // What stands before its last "=", or before the "in" of a loop.
  std::string_view targets() const {
    if (text.starts_with("for ")) return std::string_view(text).substr(0, text.find(" in "));
    for (std::size_t at = text.size(); at-- > 1;) {
      if (text[at] == '=' && text[at + 1] != '=' && text[at - 1] != '=') return std::string_view(text).substr(0, at);
    }
    return {};
  }

  std::vector<std::string_view> target_words() const { return split(targets(), " \t,:()+-*/%&|^@="); }
  bool may_assign(std::string_view name) const { return std::ranges::count(target_words(), name) > 0; }
};

std::vector<Statement> statements_in(std::string_view source) {
  std::vector<Statement> statements;
  std::string quote;
  int depth = 0;
  bool is_continued = false;
  for (std::uint32_t number = 0; const std::string_view line : lines_in(source)) {
    number++;
    if (!is_continued && (trimmed(line).empty() || trimmed(line).starts_with('#'))) continue;
    if (!is_continued) statements.push_back({number, number, line.find_first_not_of(" \t"), {}, nullptr});
    Statement& statement = statements.back();
    statement.last_line = number;
    for (std::string_view rest = trimmed(line); !rest.empty() && (!quote.empty() || rest.front() != '#');) {
      const char letter = rest.front();
      std::size_t used = 1;
      if (!quote.empty()) {
        used = letter == '\\' ? 2 : rest.starts_with(quote) ? std::exchange(quote, {}).size() : 1;
      } else if (letter == '"' || letter == '\'') {
        quote.assign(used = rest.starts_with(std::string(3, letter)) ? 3 : 1, letter);
      } else {
        // A tuple of targets may stand in brackets, which then open the statement.
        if (depth == 0 || statement.text.starts_with('(')) statement.text += letter;
        depth += contains_any("([{", {{&letter, 1}}) ? 1 : contains_any(")]}", {{&letter, 1}}) ? -1 : 0;
      }
      rest.remove_prefix(std::min(used, rest.size()));
    }
    is_continued = depth > 0 || !quote.empty() || trimmed(line).ends_with('\\');
  }
  for (std::vector<const Statement*> open; Statement& statement : statements) {
    while (!open.empty() && open.back()->indent >= statement.indent) open.pop_back();
    statement.parent = open.empty() ? nullptr : open.back();
    open.push_back(&statement);
  }
  return statements;
}

bool is_inside(const Statement& inner, const Statement* outer) {
  const Statement* around = &inner;
  while (around != nullptr && around != outer) around = around->parent;
  return around != nullptr;
}

}  // namespace

std::optional<Assignment> assignment_before(std::string_view source, std::string_view name, std::uint32_t line) {
  const std::vector<Statement> all = statements_in(source);
  const auto here = std::ranges::lower_bound(all, line, {}, &Statement::last_line);
  if (here == all.end()) return std::nullopt;
  const Statement* certain = nullptr;
  std::vector<const Statement*> possible;
  for (auto at = here;; at--) {
    if (is_inside(*here, &*at) && at->is_loop()) {
      for (auto later = here; later != all.end() && is_inside(*later, &*at); later++) {
        if (later->may_assign(name)) possible.push_back(&*later);
      }
    }
    if (at->text.starts_with("def ") && is_inside(*here, &*at)) break;
    if (at != here && at->may_assign(name)) {
      if (is_inside(*here, at->parent)) certain = &*at;
      if (certain != nullptr) break;
      possible.push_back(&*at);
    }
    if (at == all.begin()) break;
  }
  const Statement* chosen = possible.empty() ? certain : std::ranges::max(possible);
  if (chosen == nullptr || chosen->target_words().size() != 1) return std::nullopt;
  const auto is_in_its_loop = [chosen](const Statement* one) {
    return one->parent == chosen->parent && one->parent != nullptr && one->parent->is_loop();
  };
  if (!possible.empty() && (certain == nullptr || !std::ranges::all_of(possible, is_in_its_loop))) return std::nullopt;
  return Assignment{chosen->first_line, chosen->last_line, !possible.empty()};
}

}  // namespace warpsight
