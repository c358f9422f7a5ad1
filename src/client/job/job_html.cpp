#include <format>
#include <set>

#include <ranges>
#include "base/text.h"
#include "client/job/job_text.h"
#include "client/job/ranges.h"
#include "core/render/html_markup.h"

namespace warpsight::job {
namespace {

constexpr std::string_view kJobStyle = R"(
.ranks svg { display: block; max-width: 100%; height: auto }
.ranks text { fill: var(--faint); pointer-events: none }
.ranks .inside { fill: #fff; text-anchor: middle }
.ranks rect { fill: var(--mark, var(--empty)) }
.ranks path { pointer-events: none; stroke: var(--card); stroke-width: .1 }
details.card { border-left: 6px solid var(--mark) }
summary { cursor: pointer; font-weight: 700; overflow-wrap: anywhere }
.calls { overflow-x: auto }
:target { outline: 2px solid var(--mark) }
)";

// Red for the odd ones, and hues from green to violet for the rest.
std::string group_colour(std::size_t group, bool is_odd) {
  return is_odd ? "#e01b24" : std::format("hsl({} 50% {}%)", 100 + (100 + group * 67) % 190, 55 - group % 2 * 15);
}

std::string page_markup(std::span<const Page::Line> lines) {
  std::string markup;
  for (const Page::Line& line : lines) markup += line.text.empty() ? "<br>\n" : html_line(line) + "\n";
  return markup;
}

// A cell for each rank, row by row. One rectangle for each run keeps a large job small.
std::string rank_map(const JobReport& report, const std::set<std::size_t>& odd) {
  std::uint64_t count = report.size.value_or(1);
  for (const RankGroup& group : report.groups)
    count = std::max(count, std::uint64_t{group.members.back().rank.value_or(0)} + 1);
  const bool numbers_each = count <= 256;
  const std::uint64_t width = numbers_each    ? std::min<std::uint64_t>(count, 32)
                              : count <= 1024 ? 64
                              : count <= 8192 ? 128
                                              : 256;
  const std::uint64_t rows = (count + width - 1) / width;
  // In cells: the room for each row's first rank, and the size of a number.
  const std::uint64_t margin = numbers_each ? 0 : width / 16;
  const double letters = numbers_each ? 0.45 : static_cast<double>(width) / 80;
  std::string markup = std::format(
      R"(<section class="card ranks"><h2>Ranks: red stands out, and grey was not read</h2>)"
      R"(<svg width="{6}" viewBox="-{4} 0 {5} {1}" font-size="{7}" role="img" aria-label="The group of each rank">)"
      R"(<rect width="{0}" height="{2}"/><rect y="{2}" width="{3}" height="1"/>)",
      width, rows, count / width, count % width, margin, width + margin, width * 32, letters);
  // Backwards, so that the odd groups lie on top where a rank is in two.
  for (std::size_t group = report.groups.size(); group-- > 0;) {
    const std::vector<std::uint32_t> ranks = ranks_of(report.groups[group].members);
    markup += std::format(R"(<a href="#group-{}" style="--mark:{}">)", group, group_colour(group, odd.contains(group)));
    for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
      while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1 && ranks[last + 1] % width != 0) last++;
      markup += std::format(R"(<rect x="{}" y="{}" width="{}" height="1"><title>{}</title></rect>)",
                            ranks[first] % width, ranks[first] / width, last - first + 1,
                            rank_ranges({ranks.begin() + first, ranks.begin() + last + 1}));
    }
    markup += "</a>";
  }
  markup += R"(<path d=")";
  for (std::uint64_t column = 1; column < width; column++) markup += std::format("M{} 0v{}", column, rows);
  for (std::uint64_t row = 1; row < rows; row++) markup += std::format("M0 {}h{}", row, width);
  markup += R"("/>)";
  for (std::uint64_t rank = 0; numbers_each && rank < count; rank++)
    markup += std::format(R"(<text class="inside" x="{}.5" y="{}.66">{}</text>)", rank % width, rank / width, rank);
  for (std::uint64_t row = 0; !numbers_each && row < rows; row += width / 64)
    markup += std::format(R"(<text x="-{}" y="{}">{}</text>)", margin, static_cast<double>(row) + letters, row * width);
  return markup + "</svg></section>\n";
}

std::string call_table(const CallTable& table) {
  constexpr std::size_t kMostColumns = 8;
  const auto columns = std::views::take(table.columns, kMostColumns);
  std::string markup =
      std::format(R"(<section class="card calls"><h2>Collectives on {}</h2><table><tr><th>Number</th>)",
                  html_text(table.communicator));
  for (const CallTable::Column& column : columns) markup += std::format("<th>{}</th>", html_text(column.ranks));
  for (std::size_t row = 0; row < table.columns.front().calls.size(); row++) {
    const bool differs = table.first_number + row == table.first_difference;
    markup += std::format(R"(</tr><tr class="{}"><th>{}{}</th>)", differs ? "alarm" : "", table.first_number + row,
                          differs ? ", the first difference" : "");
    for (const CallTable::Column& column : columns) markup += std::format("<td>{}</td>", html_text(column.calls[row]));
  }
  const std::size_t left_out = table.columns.size() - columns.size();
  return std::format("{}</tr></table>{}</section>\n", markup,
                     left_out > 0 ? counted(left_out, "more variant") + " left out." : "");
}

}  // namespace

std::string job_report_html(const JobReport& report, SourceFiles& sources, bool is_full) {
  const TextStyle style{.is_full = is_full, .has_room = true};
  std::set<std::size_t> odd;
  for (const Odd& one : report.odd) odd.insert(one.groups.begin(), one.groups.end());
  const Page opening = opening_page(report, style);
  std::string body =
      std::format(R"(<section class="card"><h1 class="{}">{}</h1>{}</section>)", report.odd.empty() ? "" : "alarm",
                  html_text(report.summary), page_markup(std::span(opening.lines()).subspan(1)));
  body += rank_map(report, odd);
  for (const CallTable& table : report.call_tables) body += call_table(table);
  for (std::size_t i = 0; i < report.groups.size(); i++) {
    const RankGroup& group = report.groups[i];
    // A browser opens a closed group only for a link to something inside it.
    body += std::format(
        R"(<details class="card" style="--mark:{}"{}><summary>{}</summary><div id="group-{}">{}</div></details>)",
        group_colour(i, odd.contains(i)), odd.contains(i) || i == 0 ? " open" : "", html_text(group_heading(group)), i,
        page_markup(report_page(group.report, sources, style).lines()));
  }
  if (const Page closing = closing_page(report, style); !closing.lines().empty())
    body += std::format(R"(<section class="card">{}</section>)", page_markup(closing.lines()));
  return html_document("warpsight: " + report.summary, body, kJobStyle);
}

}  // namespace warpsight::job
