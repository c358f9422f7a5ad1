#include "core/render/html.h"

#include <algorithm>
#include <format>
#include <span>

#include "core/analysis/warp_map.h"
#include "core/render/html_markup.h"
#include "core/render/stack_text.h"
#include "core/render/text.h"

namespace warpsight {
namespace {

using Lines = std::span<const Page::Line>;

constexpr std::string_view kReportStyle = R"(
.source { margin: .2rem 0 .4rem 5ch; border-left: 3px solid var(--edge) }
.source .line { padding-left: 7ch; text-indent: -7ch }
.source .here { background: var(--lit) }
.group { border-left: 6px solid var(--mark) }
.map svg { display: block; max-width: 100%; height: auto }
.map rect { fill: var(--mark, var(--empty)) }
.map text { fill: var(--faint); font: 10px system-ui, sans-serif }
.map path { pointer-events: none; stroke: var(--card); stroke-width: .6 }
.key { display: inline-block; margin: .4rem 1.2rem 0 0; color: inherit; text-decoration: none }
.key::before { content: ""; display: inline-block; width: .8em; height: .8em; margin-right: .4em; background: var(--mark) }
:target { outline: 2px solid var(--mark) }
)";

// Okabe and Ito's colours, which colour-blind readers can tell apart, and then other hues. Red is for faults.
std::string colour_of(char mark) {
  constexpr std::array kFirstColours{"#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#f0e442"};
  if (mark == kFaultMark) return "#e01b24";
  const std::size_t index = kGroupMarks.find(mark);
  if (index == std::string_view::npos) return "#8a919c";
  return index < kFirstColours.size() ? kFirstColours.at(index)
                                      : std::format("hsl({} 45% {}%)", 30 + index * 113 % 290, 40 + index % 3 * 12);
}

std::string source_html(const Page::Line& line, const Frame& frame, SourceFiles& sources) {
  const std::uint32_t here = frame.line.value_or(1);
  std::uint32_t number = std::max(here, kLinesAround + 1) - kLinesAround;
  const std::vector<std::string> texts = sources.lines_of(frame, number, here + kLinesAround);
  if (texts.empty()) return html_line(line);
  std::string markup = R"(<div class="source">)";
  for (const std::string& text : texts) {
    markup += std::format(R"(<div class="line {}">{:>5}  {}</div>)", number == here ? "here" : "faint", number,
                          html_text(text));
    number++;
  }
  return markup + "</div>";
}

std::string lines_html(Lines lines, SourceFiles& sources) {
  std::string markup;
  for (const Page::Line& line : lines)
    markup += (line.quoted ? source_html(line, *line.quoted, sources) : html_line(line)) + "\n";
  return markup;
}

std::string card_html(Lines lines, SourceFiles& sources) {
  const char mark = lines.front().map_mark;
  const std::string start = mark == 0 ? R"(<section class="card">)"
                                      : std::format(R"(<section class="card group" id="warps-{}" style="--mark:{}">)",
                                                    static_cast<int>(mark), colour_of(mark));
  const std::size_t group = kGroupMarks.find(mark);
  const std::string heading = group != std::string_view::npos ? std::format("<h2>Group {}</h2>", group + 1) : "";
  return start + heading + lines_html(lines, sources) + "</section>\n";
}

// What each mark of a GPU's map stands for.
std::map<char, std::string> keys_of(const Report& report, const Report::Gpu& gpu) {
  const auto warps = [&gpu](char mark) { return counted(std::ranges::count(gpu.warp_map, mark), "warp"); };
  std::map<char, std::string> keys{{kFaultMark, warps(kFaultMark) + " faulted"},
                                   {kOtherMark, warps(kOtherMark) + " in other groups"}};
  for (std::size_t index = 0; const Kernel& kernel : report.kernels) {
    for (const Group& group : kernel.groups) {
      const Frame* own = own_frame(group.frames);
      const std::string place =
          own == nullptr ? "an unknown place" : display_name(own->full_name, false) + " at " + place_text(*own, false);
      keys.try_emplace(group_mark(index),
                       std::format("Group {}, {} in {}: {}", index + 1, counted(group.threads, "thread"),
                                   counted(group.warps, "warp"), place));
      index++;
    }
  }
  std::erase_if(keys, [&gpu](const auto& key) { return gpu.warp_map.find(key.first) == std::string::npos; });
  return keys;
}

// One rectangle for each run of equal warps keeps a full GPU small.
std::string column_html(std::string_view warps, std::size_t column, std::size_t sm,
                        const std::map<char, std::string>& keys) {
  std::string markup;
  for (std::size_t first = 0, end = 0; first < warps.size(); first = end) {
    const char mark = warps[first];
    end = std::min(warps.find_first_not_of(mark, first), warps.size());
    if (!keys.contains(mark)) continue;
    markup +=
        std::format(R"(<a href="#warps-{}"><rect x="{}" y="{}" width="1" height="{}" style="--mark:{}">)"
                    R"(<title>Multiprocessor {}, {}: {}</title></rect></a>)",
                    static_cast<int>(mark), column, first, end - first, colour_of(mark), sm,
                    end - first == 1 ? std::format("warp {}", first) : std::format("warps {} to {}", first, end - 1),
                    html_text(keys.at(mark)));
  }
  return markup;
}

std::string map_html(const Report& report, const Report::Gpu& gpu) {
  const std::map<char, std::string> keys = keys_of(report, gpu);
  if (keys.empty()) return {};
  const std::vector<std::string_view> columns = split(gpu.warp_map, "/");
  std::vector<std::size_t> sms;
  std::size_t rows = 0;
  for (std::size_t sm = 0; sm < columns.size(); sm++) {
    const std::size_t used = columns[sm].find_last_not_of(kEmptyMark) + 1;
    if (used > 0) sms.push_back(sm);
    rows = std::max(rows, used);
  }
  // In pixels.
  constexpr std::size_t kMargin = 18;
  constexpr std::size_t kLabelWidth = 24;
  constexpr std::size_t kLabelHeight = 14;
  const std::size_t cell_width = std::clamp<std::size_t>(800 / sms.size(), 5, kLabelWidth);
  const std::size_t cell_height = std::clamp<std::size_t>(160 / rows, 2, kLabelHeight);
  std::string markup = std::format(
      R"(<section class="card map"><h2>GPU {0}: {1} of {2} multiprocessors in use, across; their warps, down</h2>)"
      R"(<svg width="{3}" height="{4}" viewBox="0 0 {3} {4}" role="img" aria-label="Where each warp is">)",
      gpu.id, sms.size(), columns.size(), (2 * kMargin) + (sms.size() * cell_width),
      kMargin + 4 + (rows * cell_height));
  for (std::size_t column = 0; column < sms.size(); column += (kLabelWidth + cell_width - 1) / cell_width)
    markup += std::format(R"(<text x="{}" y="13">{}</text>)", kMargin + (column * cell_width), sms[column]);
  for (std::size_t row = 0; row < rows; row += (kLabelHeight + cell_height - 1) / cell_height)
    markup += std::format(R"(<text y="{}">{}</text>)", kMargin + 9 + (row * cell_height), row);
  markup += std::format(R"svg(<g transform="translate({0} {0}) scale({1} {2})"><rect width="{3}" height="{4}"/>)svg",
                        kMargin, cell_width, cell_height, sms.size(), rows);
  for (std::size_t column = 0; column < sms.size(); column++)
    markup += column_html(columns[sms[column]], column, sms[column], keys);
  markup += R"(<path vector-effect="non-scaling-stroke" d=")";
  for (std::size_t column = 1; column < sms.size(); column++) markup += std::format("M{} 0v{}", column, rows);
  for (std::size_t row = 1; row < rows; row++) markup += std::format("M0 {}h{}", row, sms.size());
  markup += R"("/></g></svg>)";
  for (const auto& [mark, place] : keys) {
    markup += std::format(R"(<a class="key" href="#warps-{}" style="--mark:{}">{}</a>)", static_cast<int>(mark),
                          colour_of(mark), html_text(place));
  }
  return markup + "</section>\n";
}

std::vector<Lines> paragraphs_of(Lines lines) {
  std::vector<Lines> paragraphs;
  while (!lines.empty()) {
    const std::size_t length = std::ranges::find(lines, "", &Page::Line::text) - lines.begin();
    if (length > 0) paragraphs.push_back(lines.first(length));
    lines = lines.subspan(std::min(length + 1, lines.size()));
  }
  return paragraphs;
}

}  // namespace

std::string report_html(const Report& report, SourceFiles& sources, bool is_full) {
  const Page page = report_page(report, sources, {.is_full = is_full, .has_room = true});
  const std::vector<Lines> paragraphs = paragraphs_of(page.lines());
  const Page::Line& answer = paragraphs.front().front();
  std::string body = std::format(R"(<section class="card"><h1 class="{}">{}</h1>{}</section>)",
                                 answer.tone == Page::Tone::kAlarm ? "alarm" : "", html_text(answer.text),
                                 lines_html(paragraphs.front().subspan(1), sources));
  // The first source matters more than the warps around it.
  const auto first_group = std::ranges::find_if(paragraphs, [](Lines lines) { return lines.front().map_mark != 0; });
  const std::size_t before_maps = std::min<std::size_t>(
      report.faults.empty() ? first_group - paragraphs.begin() + 1 : 1 + report.faults.size(), paragraphs.size());
  for (std::size_t index = 1; index < before_maps; index++) body += card_html(paragraphs[index], sources);
  for (const Report::Gpu& gpu : report.devices) body += map_html(report, gpu);
  for (const Lines& lines : std::span(paragraphs).subspan(before_maps)) body += card_html(lines, sources);
  return html_document("warpsight: " + answer.text, body, kReportStyle);
}

}  // namespace warpsight
