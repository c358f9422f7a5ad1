#include "core/render/finding_text.h"

#include "base/text.h"
#include "core/cubin/names.h"
#include "core/model/host_frames.h"
#include "core/render/host_text.h"
#include "core/render/memory_text.h"
#include "core/render/stack_text.h"

namespace warpsight {
namespace {

using Tone = Page::Tone;

bool is_damage(const Fault& fault) {
  return fault.kind == FaultKind::kOverrun || fault.kind == FaultKind::kUseAfterFree;
}

void draw_scanned(Page& page, const Fault& fault, const Finding& finding, SourceFiles& sources, bool is_full) {
  const std::string kernel = display_name(demangled_name(fault.mangled.value_or("a kernel")), is_full);
  page.line(2, std::format("{} {}.", finding.was_there_before ? "Before" : "In", kernel));
  if (fault.memory)
    page.line(2, scanned_text(finding.was_there_before ? "Input" : "Output", *fault.memory), Tone::kStrong);
  if (finding.was_there_before)
    page.line(2, "It came from a copy, a graph, another process, or a kernel whose arguments do not show this memory.");
  for (const MemoryNote& input : finding.inputs) page.line(2, scanned_text("Before", input));
  if (fault.launch) draw_origin(page, *fault.launch, sources, is_full);
}

void draw_users(Page& page, const Fault& fault, const Finding& finding, bool is_full) {
  page.line(2, finding.users.empty()               ? "The recorder has no launch that was given it."
               : fault.kind == FaultKind::kOverrun ? "These kernels were given it, the latest first:"
                                                   : "These kernels were given it after the free, the latest first:");
  for (const EarlierLaunch& user : finding.users)
    page.line(
        4, std::format("{}, from {}", shortened(user.kernel.value_or("a kernel"), is_full), host_place(user.frames)));
}

std::string occasion_text(const Fault& fault, const Finding& finding) {
  if (fault.kind == FaultKind::kLeak)
    return finding.count > 1 ? std::format("In all, {} from here were not freed:", counted(finding.count, "block"))
                             : "It was allocated here:";
  if (finding.call == "exit") return "It was found as the program ended.";
  if (finding.call == "warpsight.check_now") return "It was found at the end of a test or a cell, or in check_now.";
  if (finding.call) return std::format("{} {}:", is_damage(fault) ? "It was found in" : "The call was", *finding.call);
  if (fault.kind == FaultKind::kOverrun) return "It was found when that was freed:";
  return finding.frames.empty() ? "It was found before its memory was reused."
                                : "It was found when its memory was reused:";
}

}  // namespace

std::string finding_summary(const Fault& fault, const Finding& finding) {
  if (fault.memory && (is_damage(fault) || fault.kind == FaultKind::kLeak))
    return std::format("{} of {}", fault.kind, owner_text(*fault.memory));
  return std::format("{} at {}", fault.kind, host_place(finding.frames));
}

void draw_finding(Page& page, const Fault& fault, const Finding& finding, SourceFiles& sources, bool is_full) {
  if (fault.kind == FaultKind::kNan || fault.kind == FaultKind::kInfinity)
    return draw_scanned(page, fault, finding, sources, is_full);
  const std::string where = fault.memory ? memory_text(*fault.memory) : "in no block that the recorder knows";
  if (is_damage(fault)) {
    page.line(2, std::format("Damage:      {}; the first is {}", counted(finding.count, "byte"), where));
    draw_users(page, fault, finding, is_full);
  } else if (fault.kind == FaultKind::kBadCopy) {
    page.line(2, std::format("Access:      {} from {}", counted(finding.count, "byte"), where));
  } else if (fault.kind != FaultKind::kLeak) {
    page.line(2, std::format("Pointer:     {}, {}", fault.address.value_or(Hex()), where));
  }
  page.line(2, occasion_text(fault, finding));
  draw_host_stack(page, finding.frames, sources, is_full);
}

}  // namespace warpsight
