#include "core/render/text.h"

#include <format>
#include <numeric>

#include <ranges>
#include "core/analysis/warp_map.h"
#include "core/cubin/names.h"
#include "core/render/fault_text.h"
#include "core/render/host_text.h"
#include "core/render/stack_text.h"
#include "core/render/verdict_text.h"

namespace warpsight {
namespace {

using Tone = Page::Tone;

constexpr std::size_t kMostFaults = 3;
constexpr std::size_t kMostKernels = 8;
constexpr std::size_t kMostGroups = 6;

std::uint64_t threads_in(std::span<const Group> groups) {
  return std::accumulate(groups.begin(), groups.end(), std::uint64_t{0},
                         [](std::uint64_t sum, const Group& group) { return sum + group.threads; });
}

class ReportDrawer {
 public:
  ReportDrawer(const Report& report, SourceFiles& sources, TextStyle style)
      : report_(report),
        sources_(sources),
        is_full_(style.is_full),
        lists_all_(style.is_full || style.has_room),
        page_(style.has_colour) {}

  Page draw() {
    draw_heading();
    draw_faults();
    if (report_.faults.empty() || lists_all_) {
      for (const Kernel& kernel : first_few(report_.kernels, kMostKernels)) draw_kernel(kernel);
      say_left_out(report_.kernels.size(), kMostKernels, "more kernel");
      // The profile is shown for a host that moves, since one moment says little of it.
      const auto& profile = report_.host_profile;
      const bool has_moved = !profile.empty() && profile.front().samples < profile.front().of_samples;
      if (has_moved) draw_host_profile(page_, profile, sources_, is_full_);
      if (!has_moved || lists_all_) draw_host_threads(page_, report_.host_threads, sources_, is_full_);
    } else if (report_.devices.empty()) {
      draw_host_threads(page_, report_.host_threads, sources_, is_full_);
    } else {
      summarise_kernels();
    }
    if (report_.collectives && report_.faults.empty()) draw_ledger(*report_.collectives);
    draw_notes();
    return std::move(page_);
  }

 private:
  template <typename T>
  std::span<const T> first_few(const std::vector<T>& all, std::size_t most) const {
    return std::span(all).first(lists_all_ ? all.size() : std::min(all.size(), most));
  }

  void say_left_out(std::size_t count, std::size_t most, std::string_view noun) {
    if (!lists_all_ && count > most)
      page_.line(2, std::format("... and {}; --full shows all", counted(count - most, noun)), Tone::kFaint);
  }

  void draw_heading() {
    if (!report_.faults.empty()) {
      const Fault& first = report_.faults.front();
      page_.line(0, (first.finding ? "Check failed: " : "GPU fault: ") + fault_headline(first, sources_), Tone::kAlarm);
    } else if (report_.verdict) {
      page_.line(0, report_.verdict->summary, Tone::kStrong);
      draw_verdict(page_, *report_.verdict, is_full_);
    } else if (report_.kernels.empty()) {
      page_.line(0, "No kernel is running: the GPU is idle, between kernels, copying or waiting.", Tone::kStrong);
    } else {
      const Kernel& first = report_.kernels.front();
      const std::size_t others = report_.kernels.size() - 1;
      page_.line(0,
                 std::format("Running: {}{}", display_name(first.full_name, false),
                             others > 0 ? " and " + counted(others, "other kernel") : ""),
                 Tone::kStrong);
    }
    const Report::Process& process = report_.process;
    if (report_.dump) page_.line(0, "Dump " + *report_.dump, Tone::kFaint);
    if (process.pid) {
      page_.line(0,
                 std::format("Process {} on {}: {}", *process.pid, process.host.value_or("?"),
                             shortened(process.command.value_or("?"), is_full_)),
                 Tone::kFaint);
    }
    for (const Report::Gpu& gpu : report_.devices)
      page_.line(0, std::format("GPU {}: {} ({})", gpu.id, gpu.name, gpu.arch), Tone::kFaint);
  }

  // Faults at one moment usually have one cause, so only the likeliest is told in full.
  void draw_faults() {
    for (const Fault& fault : first_few(report_.faults, 1)) {
      draw_fault(page_, fault, sources_, is_full_);
      if (fault.warps == 0 && !fault.warp_exited) continue;
      note_launch(fault.launch);
      advise_lines(fault.frames, fault.kernel, fault.launch);
    }
    if (lists_all_) return;
    for (const Fault& fault : std::views::drop(first_few(report_.faults, kMostFaults), 1))
      page_.line(2, std::format("Also, in {}: {}", counted(fault.warps, "warp"), fault_summary(fault)));
    say_left_out(report_.faults.size(), kMostFaults, "more fault");
  }

  void advise_lines(const std::vector<Frame>& frames, const std::optional<std::string>& kernel,
                    const std::optional<Origin>& launch) {
    needs_lineinfo_ |= lacks_lines(frames) && !is_library_kernel(kernel, frames, launch);
  }

  void note_launch(const std::optional<Origin>& origin) {
    if (!origin) {
      if (report_.recorder == Recording::kOn) page_.line(2, "The recorder has no launch that fits it.", Tone::kFaint);
      return;
    }
    const auto has_line = [](const HostFrame& frame) { return frame.line.has_value(); };
    needs_host_lines_ |= !origin->sites.empty() && std::ranges::none_of(origin->sites.front().frames, has_line) &&
                         !origin->sites.front().autograd_node;
  }

  std::string kernel_line(const Kernel& kernel) const {
    const std::string shape =
        kernel.grid_dim && kernel.block_dim
            ? std::format(", grid {}, block {}", triple(*kernel.grid_dim), triple(*kernel.block_dim))
            : "";
    return std::format("{} on GPU {}{}: {} resident", display_name(kernel.full_name, is_full_), kernel.device, shape,
                       counted(threads_in(kernel.groups), "thread"));
  }

  void summarise_kernels() {
    if (report_.kernels.size() <= (report_.faults.front().grid_id ? 1 : 0)) return;
    page_.gap();
    page_.line(0, "On the GPU when it stopped (--full shows where their threads are):", Tone::kFaint);
    for (const Kernel& kernel : first_few(report_.kernels, kMostKernels))
      page_.line(2, kernel_line(kernel), Tone::kFaint);
    say_left_out(report_.kernels.size(), kMostKernels, "more kernel");
  }

  void draw_kernel(const Kernel& kernel) {
    page_.gap();
    page_.line(0, kernel_line(kernel), Tone::kStrong);
    if (kernel.launch) draw_origin(page_, *kernel.launch, sources_, is_full_);
    note_launch(kernel.launch);
    for (const Group& group : kernel.groups) advise_lines(group.frames, kernel.name, kernel.launch);
    // The few threads that the others wait for matter most, so the smallest group is always shown.
    const std::span<const Group> shown = first_few(kernel.groups, kMostGroups);
    for (const Group& group : shown) draw_group(&group == &shown.back() ? kernel.groups.back() : group);
    say_left_out(kernel.groups.size(), kMostGroups, "more group");
  }

  void draw_group(const Group& group) {
    page_.gap();
    page_.line(
        2, std::format("{} in {}{}; the first is block {}, thread {}", counted(group.threads, "thread"),
                       counted(group.warps, "warp"), group.waiting_at ? ", waiting at a block barrier (inferred)" : "",
                       triple(group.block_idx), triple(group.thread_idx)));
    page_.last().map_mark = group_mark(groups_drawn_++);
    draw_stack(page_, group.frames, sources_, is_full_);
    if (!group.callers_known) {
      page_.line(
          4, group.callers_sampled ? "callers not read, as the samples differ; --exact reads all" : "callers unknown",
          Tone::kFaint);
    } else if (group.callers_sampled) {
      page_.line(4, "callers are from a sample of these threads; --exact reads all", Tone::kFaint);
    }
  }

  void draw_ledger(const Ledger& ledger) {
    constexpr std::size_t kMostCommunicators = 3;
    std::vector<std::string> lines;
    for (std::uint32_t index = 0; index < ledger.communicators.size(); index++) {
      const Communicator& one = ledger.communicators[index];
      if (one.recent.empty()) continue;
      const std::ptrdiff_t unfinished = std::ranges::count(ledger.unfinished, index);
      const std::string line = std::format("As rank {} of {}: {}, and {} not seen to finish. The last call: {}.",
                                           one.rank, one.size, counted(one.collectives, "collective"),
                                           counted(unfinished, "call"), call_text(one.calls[one.recent.back()]));
      lines.insert(unfinished > 0 ? lines.begin() : lines.end(), line);
    }
    if (lines.empty()) return;
    page_.gap();
    page_.line(0, "NCCL's communicators ('warpsight job report' compares the ranks):", Tone::kStrong);
    for (const std::string& line : first_few(lines, kMostCommunicators)) page_.line(2, line);
    say_left_out(lines.size(), kMostCommunicators, "more communicator");
  }

  void draw_notes() {
    std::vector<std::string> notes;
    if (needs_lineinfo_)
      notes.emplace_back("Some code has no line information. Compile it with -lineinfo, which does not slow it.");
    if (report_.recorder == Recording::kOff && (!report_.kernels.empty() || !report_.faults.empty()))
      notes.emplace_back("Without '--record off', a report also says who launched each kernel.");
    if (needs_host_lines_)
      notes.emplace_back("The host code has no line information. Build it with -g, and do not strip it.");
    for (const std::string& path : sources_.changed())
      notes.push_back(path + " has changed since it was compiled, so it is not quoted.");
    if (!sources_.missing().empty()) {
      notes.push_back(*sources_.missing().begin() + " is not on this machine; --source-map OLD=NEW says where it is.");
    }
    notes.insert(notes.end(), report_.notes.begin(), report_.notes.end());
    if (report_.snapshot) notes.push_back("Snapshot saved: " + *report_.snapshot);
    if (!notes.empty()) page_.gap();
    for (const std::string& note : notes) page_.line(0, note);
  }

  const Report& report_;
  SourceFiles& sources_;
  bool is_full_;
  bool lists_all_;
  std::size_t groups_drawn_ = 0;
  bool needs_lineinfo_ = false;
  bool needs_host_lines_ = false;
  Page page_;
};

}  // namespace

Page report_page(const Report& report, SourceFiles& sources, TextStyle style) {
  return ReportDrawer(report, sources, style).draw();
}

std::string report_text(const Report& report, SourceFiles& sources, TextStyle style) {
  return report_page(report, sources, style).text();
}

}  // namespace warpsight
