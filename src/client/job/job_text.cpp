#include "client/job/job_text.h"

#include <format>
#include <set>

#include "core/render/host_text.h"
#include "core/render/stack_text.h"

namespace warpsight::job {
namespace {

using Tone = Page::Tone;

constexpr std::size_t kMostListed = 8;
constexpr std::size_t kMostOddGroups = 3;
constexpr std::size_t kMostOtherGroups = 3;
constexpr std::size_t kMostStacks = 2;

template <typename Item, typename Draw>
void draw_first(Page& page, const std::vector<Item>& items, std::size_t most, TextStyle style, Draw draw) {
  const std::size_t shown = style.is_full || style.has_room ? items.size() : std::min(items.size(), most);
  for (const Item& item : std::span(items).first(shown)) draw(item);
  if (shown < items.size())
    page.line(2, std::format("... and {} more; --full shows all", with_commas(items.size() - shown)), Tone::kFaint);
}

std::string coverage_text(const JobReport& report) {
  std::set<std::uint32_t> ranks;
  std::set<std::string> nodes;
  for (const RankGroup& group : report.groups) {
    for (const std::uint32_t rank : ranks_of(group.members)) ranks.insert(rank);
    for (const std::string& node : nodes_of(group.members)) nodes.insert(node);
  }
  const std::string job = report.id ? std::format("Job {} ({}): ", *report.id, report.launcher.value_or("?")) : "";
  const std::string count = report.size && *report.size > ranks.size()
                                ? std::format("{} of {}", with_commas(ranks.size()), counted(*report.size, "rank"))
                                : counted(ranks.size(), "rank");
  return std::format("{}{} read{}, in {}.", job, count, nodes.empty() ? "" : " on " + counted(nodes.size(), "node"),
                     counted(report.groups.size(), "group"));
}

void draw_in_brief(Page& page, const Report& report, SourceFiles& sources, TextStyle style) {
  const bool is_in_nccl = !report.kernels.empty() && std::ranges::all_of(report.kernels, is_nccl);
  if (report.verdict && (!is_in_nccl || report.verdict->kind == VerdictKind::kProgressing))
    page.line(2, report.verdict->summary);
  draw_first(page, report.kernels, kMostStacks, style, [&](const Kernel& kernel) {
    const std::string name = std::format("{} on GPU {}", display_name(kernel.full_name, false), kernel.device);
    if (is_nccl(kernel)) {
      page.line(2, name + ": a kernel of NCCL, which ends only when other ranks take part.");
      return;
    }
    draw_first(page, kernel.groups, kMostStacks, style, [&](const Group& group) {
      page.line(2, std::format("{}, {}:", name, counted(group.threads, "thread")));
      draw_stack(page, group.frames, sources, false);
    });
  });
  if (report.host_threads.empty()) return;
  const HostThreads& main = report.host_threads.front();
  page.line(2, main.call ? std::format("The host's main thread, in {} for {:.1f} s:", *main.call,
                                       main.call_seconds.value_or(0))
                         : "The host's main thread:");
  draw_host_stack(page, main.frames, sources, false);
}

void draw_rank_group(Page& page, const RankGroup& group, SourceFiles& sources, TextStyle style) {
  page.gap();
  page.line(0, group_heading(group), Tone::kStrong);
  if (!style.is_full && group.report.faults.empty()) return draw_in_brief(page, group.report, sources, style);
  const Page whole = report_page(group.report, sources, style);
  for (const Page::Line& line : whole.lines()) page.line(line.text.empty() ? 0 : line.indent + 2, line.text, line.tone);
}

}  // namespace

Page opening_page(const JobReport& report, TextStyle style) {
  Page page(style.has_colour);
  if (report.odd.empty()) page.line(0, report.summary, Tone::kStrong);
  draw_first(page, report.odd, kMostListed, style,
             [&page](const Odd& odd) { page.line(0, odd.summary, Tone::kAlarm); });
  page.line(0, coverage_text(report), Tone::kFaint);
  return page;
}

Page closing_page(const JobReport& report, TextStyle style) {
  Page page(style.has_colour);
  if (!report.unread.empty()) page.line(0, "Not read:", Tone::kStrong);
  draw_first(page, report.unread, kMostListed, style, [&page](const Unread& one) { page.line(2, unread_text(one)); });
  for (const std::string& note : report.notes) page.line(0, note);
  return page;
}

std::string group_heading(const RankGroup& group) {
  const Rank& shown = group.shown;
  const std::string source = shown.file ? *shown.file : std::format("process {}", shown.pid.value_or(0));
  if (group.members.size() == 1) return std::format("{}, {}", who_is(group.members), source);
  return std::format("{}: {} alike; this is rank {}, {}", who_is(group.members), with_commas(group.members.size()),
                     shown.rank.value_or(0), source);
}

std::string job_report_text(const JobReport& report, SourceFiles& sources, TextStyle style) {
  std::size_t odd_groups = 0;
  for (const Odd& odd : report.odd) {
    for (const std::size_t group : odd.groups) odd_groups = std::max(odd_groups, group + 1);
  }
  Page page(style.has_colour);
  std::size_t left_out = 0;
  for (std::size_t i = 0; i < report.groups.size(); i++) {
    if (style.is_full || (i < odd_groups ? i < kMostOddGroups : i - odd_groups < kMostOtherGroups)) {
      draw_rank_group(page, report.groups[i], sources, style);
    } else {
      left_out++;
    }
  }
  if (left_out > 0) {
    page.gap();
    page.line(0, std::format("... and {}; --full or --html shows all", counted(left_out, "more group")), Tone::kFaint);
  }
  const std::string closing = closing_page(report, style).text();
  return opening_page(report, style).text() + page.text() + (closing.empty() ? "" : "\n") + closing;
}

}  // namespace warpsight::job
