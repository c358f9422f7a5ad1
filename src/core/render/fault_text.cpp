#include "core/render/fault_text.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "core/analysis/warp_map.h"
#include "core/cubin/names.h"
#include "core/model/host_frames.h"
#include "core/render/finding_text.h"
#include "core/render/host_text.h"
#include "core/render/memory_text.h"
#include "core/render/stack_text.h"
#include "core/report/frame_names.h"

namespace warpsight {
namespace {

using Tone = Page::Tone;

constexpr std::size_t kMostRawArguments = 8;

const LaunchSite* site_of(const std::optional<Origin>& launch) {
  return launch && !launch->sites.empty() ? &launch->sites.front() : nullptr;
}

// `what` stands for the kernel.
std::string summary_with(const Fault& fault, const std::optional<std::string>& what) {
  if (fault.finding && !fault.launch) return finding_summary(fault, *fault.finding);
  std::string text(name_of(fault.kind));
  if (what)
    text += (fault.finding && fault.finding->was_there_before ? " given to " : " in ") + shortened(*what, false);
  const Frame* own = own_frame(fault.frames);
  const LaunchSite* site = site_of(fault.launch);
  const bool is_library =
      is_library_kernel(fault.kernel, fault.frames, fault.launch) || own == nullptr || !own->line || own->library;
  if (!is_library || site == nullptr || own_host_frame(site->frames) == nullptr)
    return own != nullptr && own->line ? text + " at " + place_text(*own, false) : text;
  const auto is_same_place = [site](const LaunchSite& other) {
    return host_place(other.frames) == host_place(site->frames);
  };
  const bool is_certain =
      fault.launch && (fault.launch->certain ||
                       (fault.launch->sites.size() > 1 && std::ranges::all_of(fault.launch->sites, is_same_place)));
  return std::format("{}, {}called from {}", text, is_certain ? "" : "probably ", host_place(site->frames));
}

// What a line of Python computes, if that is short and all on the line.
std::optional<std::string> expression_in(std::string_view line) {
  constexpr std::size_t kLongest = 60;
  line = line.substr(0, line.find("  #"));
  if (line.starts_with("return ")) line.remove_prefix(line.find(' '));
  if (const std::size_t sign = line.find("= "); sign < line.find_first_of("([")) line.remove_prefix(sign + 1);
  line = trimmed(line);
  const auto is_balanced = [line](char open, char close) {
    return std::ranges::count(line, open) == std::ranges::count(line, close);
  };
  const bool is_whole = is_balanced('(', ')') && is_balanced('[', ']') && !line.ends_with(':') &&
                        !contains_any(line, {": ", ";"}) && !line.ends_with(',');
  return is_whole && !line.empty() && line.size() <= kLongest ? std::optional<std::string>(line) : std::nullopt;
}

std::optional<std::string> users_words(const LaunchSite& site, SourceFiles& sources) {
  const auto expression_at = [&sources](const HostFrame& frame) {
    return expression_in(sources.line_of(source_place_of(frame)).value_or(""));
  };
  if (site.autograd_node) return site.autograd_node;
  if (const auto words = site.compiled_from ? expression_at(*site.compiled_from) : std::nullopt)
    return "compiled code, probably " + *words;
  const HostFrame* own = own_host_frame(site.frames);
  const HostFrame* model = model_frame(site.frames);
  if (own != nullptr && own->language == Language::kPython) {
    if (auto words = expression_at(model != nullptr ? *model : *own)) return words;
  }
  const HostFrame* called = operator_frame(site.frames);
  if (called == nullptr || !called->function) return std::nullopt;
  return called->function->substr(0, called->function->rfind("_v2"));
}

std::string who_faulted(const Fault& fault) {
  if (!fault.block_idx) return "The warp had exited when the GPU stopped, so its block and thread are unknown.";
  std::string text = "Block " + triple(*fault.block_idx);
  if (fault.guessed_thread) {
    text += ", and as a guess thread " + triple(*fault.guessed_thread) + ", whose address stands out";
  } else if (fault.thread_idx) {
    text +=
        (fault.thread_is_exact ? ", thread " : ", a thread of the warp that starts at ") + triple(*fault.thread_idx);
  }
  if (fault.threads > 1)
    return text + std::format(". In all, {} in {} failed here.", counted(fault.threads.value_or(0), "thread"),
                              counted(fault.warps, "warp"));
  return text + (fault.warps > 1 ? std::format(". In all, {} failed here.", counted(fault.warps, "warp")) : ".");
}

void draw_access(Page& page, const Fault& fault) {
  std::vector<std::string> parts;
  if (const auto& access = fault.access)
    parts.push_back(std::format("{}{}, {} memory", access->size ? std::format("{}-byte ", *access->size) : "",
                                access->operation, access->space));
  if (fault.address) {
    parts.push_back(std::format("at {}", *fault.address));
  } else if (fault.page) {
    parts.push_back(std::format("somewhere in the 4 KiB page at {}", *fault.page));
  }
  if (!parts.empty()) page.line(2, "Access:      " + join(parts, ", "));
  const auto argument_text = [](const MemoryNote& note) {
    return note.argument ? std::format(" (argument {})", *note.argument + 1) : "";
  };
  if (const auto& note = fault.memory) {
    page.line(2, std::format("Memory:      {} {}{}", fault.address ? "that is" : "that page's first byte is",
                             memory_text(*note), argument_text(*note)));
    if (note->may_have_wrapped) page.line(15, "That distance suggests a 32-bit index that has wrapped around.");
  } else if (const auto& source = fault.computed_from) {
    page.line(2, std::format("Memory:      the address was computed from {}{}", memory_text(*source),
                             argument_text(*source)));
  }
}

void draw_assertion(Page& page, const Assertion& assertion, bool has_frames, bool is_full) {
  if (assertion.text) page.line(2, "Assertion:   " + *assertion.text);
  if (!assertion.file || has_frames) return;
  const std::string file = is_full ? *assertion.file : std::filesystem::path(*assertion.file).filename().string();
  page.line(2, "Source:      " + file + (assertion.line ? std::format(":{}", *assertion.line) : ""));
}

void draw_disassembly(Page& page, const Fault& fault) {
  for (const ListedInstruction& instruction : fault.disassembly) {
    const bool is_it = !fault.frames.empty() && instruction.offset == fault.frames.front().offset;
    page.line(4, std::format("{:2} +{:#06x}  {}", is_it ? "=>" : "", instruction.offset, instruction.text),
              is_it ? Tone::kStrong : Tone::kFaint);
  }
}

void draw_arguments(Page& page, std::span<const Argument> arguments, bool is_library, bool is_full) {
  const auto text_of = [is_full](const Argument& argument) {
    return (argument.type ? std::format("({}) ", display_name(argument.type, is_full)) : "") + argument.value;
  };
  const bool has_memory = draw_argument_memory(page, arguments, is_full);
  if (has_memory && !is_full) {
    if (!is_library) page.line(2, "Arguments:   " + shortened(join(arguments, ", ", text_of), false));
    return;
  }
  const std::span shown = arguments.first(is_full ? arguments.size() : std::min(arguments.size(), kMostRawArguments));
  for (const Argument& argument : shown)
    page.line(2, std::format("{:13}{}", &argument == arguments.data() ? "Arguments:" : "", text_of(argument)));
  if (shown.size() < arguments.size())
    page.line(2, std::format("... and {}; --full shows all", counted(arguments.size() - shown.size(), "more argument")),
              Tone::kFaint);
}

}  // namespace

bool is_library_kernel(const std::optional<std::string>& name, std::span<const Frame> frames,
                       const std::optional<Origin>& launch) {
  // A compiled model can call the user's own kernel.
  const Frame* own = own_frame(frames);
  if (own != nullptr && is_users_line(*own) && !is_inductor_file(own->file.value_or(""))) return false;
  const LaunchSite* site = site_of(launch);
  return (site != nullptr && is_library_launch(site->frames)) ||
         contains_any(name.value_or(""), {"at::native::", "_xmma_", "cublas", "cudnn", "ncclDevKernel", "nvjet_"});
}

std::string fault_summary(const Fault& fault) { return summary_with(fault, fault.kernel); }

std::string fault_headline(const Fault& fault, SourceFiles& sources) {
  const LaunchSite* site = site_of(fault.launch);
  const auto words = site != nullptr && is_library_kernel(fault.kernel, fault.frames, fault.launch)
                         ? users_words(*site, sources)
                         : std::nullopt;
  return summary_with(fault, words ? words : fault.kernel);
}

void draw_fault(Page& page, const Fault& fault, SourceFiles& sources, bool is_full) {
  page.gap();
  page.line(0, std::format("{}: {}.", fault.kind, fault.reason), Tone::kStrong);
  if (fault.finding) return draw_finding(page, fault, *fault.finding, sources, is_full);
  page.last().map_mark = kFaultMark;
  const bool is_library = is_library_kernel(fault.kernel, fault.frames, fault.launch);
  const bool has_only_code = lacks_lines(fault.frames) && !fault.launch && !fault.assertion;
  const bool shows_frames = is_full || !fault.launch || !(is_library || lacks_lines(fault.frames));
  if (fault.warps > 0 || fault.warp_exited) {
    const std::string kernel =
        display_name(fault.mangled ? std::optional(demangled_name(*fault.mangled)) : std::nullopt, is_full);
    page.line(2, std::format("In {} on GPU {}{}.", kernel, fault.device,
                             fault.context && is_full ? std::format(", context {}", *fault.context) : ""));
    page.line(2, who_faulted(fault));
  }
  if (shows_frames) draw_stack(page, fault.frames, sources, is_full);
  if (fault.assertion) draw_assertion(page, *fault.assertion, shows_frames && !lacks_lines(fault.frames), is_full);
  draw_access(page, fault);
  if (fault.instruction && (is_full || has_only_code)) {
    page.line(2, "Instruction: " + *fault.instruction);
    draw_disassembly(page, fault);
  }
  for (const std::string& note : fault.notes) page.line(2, note);
  if (fault.launch) draw_origin(page, *fault.launch, sources, is_full);
  if (fault.arguments) draw_arguments(page, *fault.arguments, is_library, is_full);
}

}  // namespace warpsight
