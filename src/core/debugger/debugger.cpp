#include "core/debugger/debugger.h"

#include <algorithm>
#include <utility>

#include "core/analysis/faults.h"
#include "core/model/fault_kind.h"
#include "core/render/text.h"

namespace warpsight {

Stop Debugger::open(Inspect& target, Control* control) {
  close();
  program_ = std::make_unique<Program>(target, control);
  take_in_loads();
  return settle(examine_faults().value_or(Stop{Stop::Reason::kPause}));
}

void Debugger::close() {
  kept_ = {};  // Their types go with the program.
  breakpoints_.forget_program();
  program_.reset();
}

Debugger::Program& Debugger::program() {
  if (!program_) fail("no program is running");
  return *program_;
}

Debuggee& Debugger::debuggee() { return program().debuggee; }

int Debugger::add_breakpoint(Breakpoint breakpoint) {
  if (is_open()) debuggee().control();
  const int number = breakpoints_.add(std::move(breakpoint));
  if (is_open()) breakpoints_.resolve(debuggee().code());
  return number;
}

void Debugger::take_in_loads() {
  debuggee().code().refresh();
  for (const int number : breakpoints_.resolve(debuggee().code())) listener_.on_sites_changed(number);
}

std::optional<Thread> Debugger::focus() {
  const std::optional<ThreadId>& id = program().focus;
  return id ? debuggee().find(*id) : std::nullopt;
}

Thread Debugger::require_focus() {
  const std::optional<Thread> thread = focus();
  if (!thread) fail("no thread is on the GPU now; 'break' and 'continue' catch one");
  return *thread;
}

void Debugger::set_focus(const Thread& thread, std::size_t hidden) {
  program().focus = thread.id();
  program().hidden = hidden;
  program().frame = 0;
}

std::vector<StackFrame> Debugger::stack() {
  std::vector<StackFrame> frames = debuggee().stack(require_focus());
  frames.erase(frames.begin(),
               frames.begin() + static_cast<std::ptrdiff_t>(std::min(program().hidden, frames.size() - 1)));
  return frames;
}

void Debugger::select_frame(std::size_t index) {
  if (const std::size_t count = stack().size(); index >= count)
    fail("there is no frame {}: the outermost is {}", index, count - 1);
  program().frame = index;
}

FrameScope Debugger::scope_of(const std::optional<Thread>& thread, std::size_t frame) {
  const std::optional<Thread> focused = focus();
  const std::size_t index = frame + (thread && focused && thread->pc() == focused->pc() ? program().hidden : 0);
  if (!thread || index == 0) return {debuggee(), kept_, thread, 0, 0};
  const std::vector<StackFrame> frames = debuggee().stack(*thread);
  if (index >= frames.size()) fail("the thread has no frame {}", frame);
  return {debuggee(), kept_, thread, frames[index].physical, frames[index].inlined};
}

std::optional<Stop> Debugger::examine_faults() {
  if (!debuggee().has_fault()) return std::nullopt;
  Disassembler disassembler;
  const std::vector<Fault>& faults = program().faults =
      explain_faults(debuggee().target(), debuggee().code(), disassembler);
  Stop stop{Stop::Reason::kFault};
  const Fault& first = faults.front();
  const bool may_resume =
      std::ranges::all_of(faults, [](const Fault& fault) { return fault.kind == FaultKind::kBreakpoint; });
  if (debuggee().is_live()) debuggee().control().describe_fault(fault_summary(first), may_resume);
  for (const Thread& leader : debuggee().warps()) {
    if (!leader.warp->has_fault() || leader.warp->block_idx != first.block_idx || !first.thread_idx) continue;
    const std::optional<Thread> culprit =
        debuggee().find({leader.device->id, leader.warp->grid, leader.warp->block_idx, *first.thread_idx});
    set_focus(culprit.value_or(leader));
    const Frame rest = stack().front().source;
    if (!first.frames.empty() && (rest.symbol != first.frames.front().symbol || rest.line != first.frames.front().line))
      stop.notes.emplace_back(
          "The warp ran on after its fault. Its stack and values are those of the place where it came to rest.");
    break;
  }
  return stop;
}

// Keeps the focus if its thread still lives.
Stop Debugger::settle(Stop stop) {
  program().frame = 0;
  if (focus()) return stop;
  const std::vector<Thread> warps = debuggee().warps();
  const std::optional<ThreadId> old = std::exchange(program().focus, std::nullopt);
  const auto neighbour = std::ranges::find_if(warps, [&](const Thread& one) {
    return old && one.warp->grid == old->grid && one.warp->block_idx == old->block;
  });
  if (!warps.empty()) set_focus(neighbour != warps.end() ? *neighbour : warps.front());
  return stop;
}

}  // namespace warpsight
