#include "core/render/text.h"

#include <format>
#include <numeric>

#include "core/analysis/warp_map.h"
#include "core/cubin/names.h"
#include "core/render/host_text.h"
#include "core/render/stack_text.h"
#include "core/render/verdict_text.h"

namespace warpsight {
namespace {

using Tone = Page::Tone;

constexpr std::size_t kMostFaults = 3;
constexpr std::size_t kMostKernels = 8;
constexpr std::size_t kMostGroups = 6;
constexpr std::size_t kMostArguments = 12;
constexpr std::size_t kMostPointersInArgument = 2;

std::string triple(Dim3 value) { return std::format("({},{},{})", value.x, value.y, value.z); }

std::uint64_t threads_in(std::span<const Group> groups) {
  return std::accumulate(groups.begin(), groups.end(), std::uint64_t{0},
                         [](std::uint64_t sum, const Group& group) { return sum + group.threads; });
}

bool lacks_lines(const std::vector<Frame>& frames) {
  return !frames.empty() && std::ranges::none_of(frames, [](const Frame& frame) { return frame.line.has_value(); });
}

std::string who_faulted(const Fault& fault) {
  if (!fault.block_idx) return "The warp had exited when the GPU stopped, so its block and thread are unknown.";
  std::string text = "Block " + triple(*fault.block_idx);
  if (fault.thread_idx) {
    text +=
        (fault.thread_is_exact ? ", thread " : ", a thread of the warp that starts at ") + triple(*fault.thread_idx);
  }
  if (fault.threads > 1)
    return text + std::format(". In all, {} in {} failed here.", counted(fault.threads.value_or(0), "thread"),
                              counted(fault.warps, "warp"));
  return text + (fault.warps > 1 ? std::format(". In all, {} failed here.", counted(fault.warps, "warp")) : ".");
}

std::string access_text(const Access& access, const Fault& fault) {
  std::string text = access.size ? std::format("{}-byte ", *access.size) : "";
  text += std::format("{}, {} memory", access.operation, access.space);
  if (fault.address) return std::format("{}, at {}", text, *fault.address);
  return fault.page ? std::format("{}, somewhere in the 4 KiB page at {}", text, *fault.page) : text;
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
    for (const Fault& fault : first_few(report_.faults, kMostFaults)) draw_fault(fault);
    say_left_out(report_.faults.size(), kMostFaults, "more fault");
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
      page_.line(0, "GPU fault: " + fault_summary(report_.faults.front()), Tone::kAlarm);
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

  void draw_fault(const Fault& fault) {
    page_.gap();
    page_.line(0, std::format("{}: {}.", fault.kind, fault.reason), Tone::kStrong);
    page_.last().map_mark = kFaultMark;
    if (fault.warps == 0 && !fault.warp_exited) return draw_unread_fault(fault);
    const std::string kernel =
        display_name(fault.mangled ? std::optional(demangled_name(*fault.mangled)) : std::nullopt, is_full_);
    page_.line(2, std::format("In {} on GPU {}{}.", kernel, fault.device,
                              fault.context ? std::format(", context {}", *fault.context) : ""));
    page_.line(2, who_faulted(fault));
    draw_stack(page_, fault.frames, sources_, is_full_);
    if (const auto& assertion = fault.assertion) {
      if (assertion->text) page_.line(2, "Assertion:   " + *assertion->text);
      if (assertion->file && lacks_lines(fault.frames)) {
        page_.line(2,
                   "Source:      " + *assertion->file + (assertion->line ? std::format(":{}", *assertion->line) : ""));
      }
    }
    if (fault.access) page_.line(2, "Access:      " + access_text(*fault.access, fault));
    if (fault.memory) {
      page_.line(2, std::format("Memory:      {} {}", fault.address ? "that is" : "that page's first byte is",
                                memory_text(*fault.memory)));
    }
    if (fault.instruction && (fault.access || !fault.threads || is_full_))
      page_.line(2, "Instruction: " + *fault.instruction);
    if (fault.arguments) draw_arguments(*fault.arguments);
    if (lacks_lines(fault.frames) || is_full_) draw_disassembly(fault);
    needs_lineinfo_ |= lacks_lines(fault.frames);
    for (const std::string& note : fault.notes) page_.line(2, note);
    draw_launch(fault.launch);
  }

  void draw_unread_fault(const Fault& fault) {
    if (fault.page) page_.line(2, std::format("Access:      somewhere in the 4 KiB page at {}", *fault.page));
    if (fault.memory) page_.line(2, "Memory:      that page's first byte is " + memory_text(*fault.memory));
    for (const std::string& note : fault.notes) page_.line(2, note);
  }

  void draw_launch(const std::optional<Origin>& origin) {
    if (!origin) {
      if (report_.recorder == Recording::kOn) page_.line(2, "The recorder has no launch that fits it.", Tone::kFaint);
      return;
    }
    draw_origin(page_, *origin, sources_, is_full_);
    const auto has_line = [](const HostFrame& frame) { return frame.line.has_value(); };
    needs_host_lines_ |= !origin->sites.empty() && std::ranges::none_of(origin->sites.front().frames, has_line);
  }

  void draw_arguments(const std::vector<Argument>& arguments) {
    for (const Argument& argument : first_few(arguments, kMostArguments)) {
      const std::string type = argument.type ? std::format("({}) ", display_name(argument.type, is_full_)) : "";
      page_.line(2, std::format("{:13}{}{}", &argument == arguments.data() ? "Arguments:" : "", type, argument.value));
      for (const MemoryNote& note : first_few(argument.memory, kMostPointersInArgument)) {
        const std::string which =
            std::format("{}", note.address) == argument.value ? "" : std::format("{} is ", note.address);
        page_.line(17, which + memory_text(note), Tone::kFaint);
      }
    }
    say_left_out(arguments.size(), kMostArguments, "more argument");
  }

  void draw_disassembly(const Fault& fault) {
    for (const ListedInstruction& instruction : fault.disassembly) {
      const bool is_it = !fault.frames.empty() && instruction.offset == fault.frames.front().offset;
      page_.line(4, std::format("{:2} +{:#06x}  {}", is_it ? "=>" : "", instruction.offset, instruction.text),
                 is_it ? Tone::kStrong : Tone::kFaint);
    }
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
    if (report_.kernels.empty()) return;
    page_.gap();
    page_.line(0, "On the GPU when it stopped (--full shows where their threads are):", Tone::kFaint);
    for (const Kernel& kernel : first_few(report_.kernels, kMostKernels))
      page_.line(2, kernel_line(kernel), Tone::kFaint);
    say_left_out(report_.kernels.size(), kMostKernels, "more kernel");
  }

  void draw_kernel(const Kernel& kernel) {
    page_.gap();
    page_.line(0, kernel_line(kernel), Tone::kStrong);
    draw_launch(kernel.launch);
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
    needs_lineinfo_ |= lacks_lines(group.frames);
  }

  void draw_notes() {
    std::vector<std::string> notes;
    if (needs_lineinfo_)
      notes.emplace_back("Some code has no line information. Build it with nvcc -lineinfo, which does not slow it.");
    if (report_.recorder == Recording::kOff && (!report_.kernels.empty() || !report_.faults.empty()))
      notes.emplace_back("With 'warpsight run --record on', a report also says who launched each kernel.");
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

std::string fault_summary(const Fault& fault) {
  std::string text(name_of(fault.kind));
  if (fault.kernel) text += " in " + shortened(*fault.kernel, false);
  if (const Frame* own = own_frame(fault.frames); own != nullptr && own->line) text += " at " + place_text(*own, false);
  return text;
}

}  // namespace warpsight
