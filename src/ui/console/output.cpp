#include "ui/console/output.h"

#include <algorithm>

#include "core/debugger/table_json.h"
#include "core/expr/tokens.h"
#include "core/render/text.h"

namespace warpsight::console {
namespace {

constexpr std::size_t kWidestAligned = 60;
constexpr std::size_t kShownAroundMistake = 60;

}  // namespace

void Output::page(const std::string& text) {
  if (!is_json()) return sink_(text, false);
  for (const std::string_view one : split(text, "\n")) answer_["text"].push_back(one);
}

void Output::line(std::string_view text, Tone tone) {
  Page one(has_colour());
  one.line(0, text, tone);
  page(one.text());
}

void Output::source(const Frame& frame, std::uint32_t first, std::uint32_t last) {
  const std::vector<std::string> lines = sources_.lines_of(frame, first, last);
  for (std::uint32_t number = first; const std::string& text : lines) {
    line(std::format("{:<7} {}", number, text), number == frame.line && first != last ? Tone::kStrong : Tone::kPlain);
    number++;
  }
  if (!lines.empty()) return;
  const std::string file = frame.file.value_or("");
  if (sources_.changed().contains(file)) fail("{} has changed since it was compiled", file);
  fail("{} has no line {}, or is not on this machine; --source-map OLD=NEW says where it is", file, first);
}

void Output::place(const Frame& frame, const std::function<std::string()>& header, bool with_header) {
  const std::uint32_t number = frame.line.value_or(0);
  const bool has_source = number != 0 && sources_.line_of(frame);
  if (with_header || !has_source) line(header());
  if (has_source) source(frame, number, number);
}

void Output::report(const Report& report) { page(report_text(report, sources_, {false, has_colour()})); }

void Output::table(const Table& table) {
  if (is_json()) return field("rows", rows_of(table));
  if (table.rows.empty()) return line("There are none.");
  const bool has_focus = table.columns.front() == "focus";
  std::vector<std::vector<std::string>> texts{table.columns};
  for (const std::vector<Cell>& row : table.rows)
    std::ranges::transform(row, std::back_inserter(texts.emplace_back()),
                           [](const Cell& cell) { return text_of(cell); });
  std::vector<std::size_t> widths(table.columns.size());
  for (std::vector<std::string>& row : texts) {
    if (has_focus) row.front() = row.front() == "yes" ? "*" : "";
    for (std::size_t column = 0; column < row.size(); column++)
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidestAligned));
  }
  Page all(has_colour());
  for (const std::vector<std::string>& row : texts) {
    std::string text;
    for (std::size_t column = 0; column + 1 < row.size(); column++)
      text += std::format("{:{}}  ", row[column], std::max<std::size_t>(widths[column], 1));
    all.line(0, text + row.back(), &row == &texts.front() ? Tone::kStrong : Tone::kPlain);
  }
  page(all.text());
}

void Output::field(const char* name, Json value) {
  if (is_json()) answer_[name] = std::move(value);
}

void Output::error(const std::exception& error) {
  const auto* mistake = dynamic_cast<const expr::Mistake*>(&error);
  if (is_json()) {
    field("error", error.what());
    if (mistake != nullptr) field("mistake", {{"text", mistake->text()}, {"position", mistake->position()}});
    return;
  }
  Page text(false);
  if (mistake != nullptr) {
    const std::size_t start = mistake->position() - std::min(mistake->position(), kShownAroundMistake);
    const std::string shown = mistake->text().substr(start, 2 * kShownAroundMistake);
    text.line(2, shown);
    text.line(2 + printable(shown.substr(0, mistake->position() - start)).size(), "^");
  }
  text.line(0, std::format("error: {}", error.what()));
  error_page(text.text());
}

void Output::end_answer(std::string_view command) {
  if (is_json()) {
    Json answer{{"schema", 1}, {"command", command}, {"text", Json::array()}, {"error", nullptr}};
    answer.update(std::exchange(answer_, Json::object()));
    sink_(answer.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n", false);
  }
  is_json_once_ = false;
}

}  // namespace warpsight::console
