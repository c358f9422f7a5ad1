#include "base/text.h"
#include "core/debugger/table_json.h"
#include "core/debugger/views.h"
#include "core/render/stack_text.h"
#include "core/render/text.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

using Reason = Stop::Reason;
using Tone = Output::Tone;

constexpr std::array kReasonNames{"step", "breakpoint", "pause", "fault", "api-error", "thread-exit"};

void show_faults(Console& console) {
  Report report;
  report.faults = console.debugger.faults();
  console.output.report(report);
  console.output.page("\n");
}

std::string headline_of(const Stop& stop) {
  return std::format("Breakpoint {}{}.", join(stop.breakpoints, " and "),
                     stop.warps > 1 ? ", hit by " + counted(stop.warps, "warp") : "");
}

}  // namespace

std::string frame_line(Console& console, const StackFrame& frame, std::size_t index) {
  const Frame& source = frame.source;
  if (!source.line) return std::format("{} ({:#x})", place_of(source), raw(frame.pc));
  FrameScope scope = console.debugger.scope_of(console.debugger.focus(), index);
  const std::string arguments = join(scope.arguments(), ", ", [&scope](const FrameScope::Named& argument) {
    const bool is_long = argument.value && expr::count_children(*argument.value->type) > 0 &&
                         !argument.value->type->is(Type::Kind::kPointer);
    return argument.name + "=" + (is_long ? "..." : scope.text_of(argument, {0, 32}));
  });
  return std::format(
      "{} ({}) at {}{}",
      source.full_name ? display_name(source.full_name, source.full_name->size() < 40) : "an unnamed function",
      arguments, place_text(source, false), source.inlined ? " (inlined)" : "");
}

void Console::show_frame(bool with_header) {
  const Thread thread = debugger.require_focus();
  const std::size_t index = debugger.selected_frame();
  const std::vector<StackFrame> frames = debugger.stack();
  const StackFrame& frame = frames[index];
  if (std::exchange(shown_thread_, thread.id()) != thread.id()) {
    with_header = true;
    output.line(std::format("[GPU {}, grid {}, {}; sm {}, warp {}, lane {}{}]", raw(thread.device->id),
                            raw(thread.warp->grid), text_of(thread.id()), thread.warp->ref.sm, thread.warp->ref.slot,
                            thread.lane, thread.is_active() ? "" : ", diverged"),
                Tone::kFaint);
  }
  const std::string function = std::format("{} {}", frames.size() - index, frame.source.full_name.value_or(""));
  with_header |= std::exchange(shown_function_, function) != function;
  output.place(
      frame.source, [&] { return std::format("#{:<2} {}", index, frame_line(*this, frame, index)); }, with_header);
  cursor.file = frame.source;
  cursor.line = 0;
  output.field("focus", {{"device", raw(thread.device->id)},
                         {"grid", raw(thread.warp->grid)},
                         {"block", json_of(thread.id().block)},
                         {"thread", json_of(thread.id().thread)},
                         {"frame", index},
                         {"function", frame.source.function},
                         {"file", frame.source.file},
                         {"line", frame.source.line},
                         {"pc", std::format("{:#x}", raw(frame.pc))}});
}

void Console::show_stop(const Stop& stop) {
  last_stop = stop;
  output.field(
      "stop",
      {{"reason", kReasonNames.at(raw(stop.reason))}, {"breakpoints", stop.breakpoints}, {"warps", stop.warps}});
  if (stop.reason == Reason::kFault) show_faults(*this);
  if (!stop.breakpoints.empty()) output.line(headline_of(stop), Tone::kStrong);
  for (const std::string& note : stop.notes) output.line(note);
  if (!debugger.focus())
    return output.line(debugger.debuggee().target().devices().empty() ? "The program has not used a GPU yet."
                                                                      : "No thread is on the GPU.");
  show_frame(stop.reason != Reason::kStep);
  if (stop.returned) {
    FrameScope scope = debugger.scope();
    debugger.kept().history.push_back(*stop.returned);
    output.line(std::format("Value returned is ${} = {}", debugger.kept().history.size(),
                            format(*stop.returned, scope, {0, most_elements, true})));
  }
  show_displays(*this);
}

}  // namespace warpsight::console
