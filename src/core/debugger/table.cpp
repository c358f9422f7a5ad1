#include "core/debugger/table.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "core/debugger/debuggee.h"
#include "core/expr/tokens.h"

namespace warpsight {
namespace {

bool matches(const Cell& cell, std::string_view wanted) {
  if (const auto* index = std::get_if<Dim3>(&cell)) return parse_index(wanted) == *index;
  if (const auto* text = std::get_if<std::string>(&cell)) return text->find(wanted) != std::string::npos;
  if (const auto* truth = std::get_if<bool>(&cell); truth != nullptr && wanted == (*truth ? "true" : "false"))
    return true;
  return text_of(cell) == wanted;
}

}  // namespace

std::string hex(std::uint64_t number) { return std::format("{:#x}", number); }

std::string text_of(const Cell& cell) {
  if (const auto* truth = std::get_if<bool>(&cell)) return *truth ? "yes" : "no";
  if (const auto* number = std::get_if<std::uint64_t>(&cell)) return std::to_string(*number);
  if (const auto* index = std::get_if<Dim3>(&cell)) return text_of(*index);
  const auto* text = std::get_if<std::string>(&cell);
  return text != nullptr ? *text : "-";
}

std::optional<Dim3> parse_index(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  const std::vector<std::string_view> parts = split(text, ", ");
  std::array<std::uint32_t, 3> axes{};
  if (parts.empty() || parts.size() > axes.size()) return std::nullopt;
  for (std::size_t axis = 0; axis < parts.size(); axis++) {
    const auto number = parse_number<std::uint32_t>(parts[axis]);
    if (!number) return std::nullopt;
    axes[axis] = *number;
  }
  return Dim3{axes[0], axes[1], axes[2]};
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = text.find_first_not_of(" \t=", start)) != std::string_view::npos;
       start += words.back().size()) {
    const std::size_t end =
        text[start] == '(' ? std::min(text.find(')', start), text.size() - 1) + 1 : text.find_first_of(" \t=(", start);
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

void Table::filter(std::string_view filters) {
  const std::vector<std::string_view> words = words_of(filters);
  for (std::size_t at = 0; at < words.size(); at += 2) {
    const auto column = std::ranges::find(columns, words[at]);
    if (column == columns.end())
      throw expr::Mistake(filters, words[at].data() - filters.data(),
                          "this is not a column; there are " + join(columns, ", "));
    if (at + 1 == words.size()) throw expr::Mistake(filters, filters.size(), "the value to look for is missing here");
    std::erase_if(rows,
                  [&](const std::vector<Cell>& row) { return !matches(row[column - columns.begin()], words[at + 1]); });
  }
}

}  // namespace warpsight
