// The part of Adapter that moves the GPU, and tells the editor what has come of it.

#include "core/render/text.h"
#include "ui/dap/adapter.h"

namespace warpsight::dap {
namespace {

// A descendant of the program may go on writing for ever.
constexpr int kMostLastReads = 64;

const char* reason_of_breakpoint(const Stop& stop, const EditorBreakpoints& breakpoints) {
  const auto list = stop.breakpoints.empty() ? std::nullopt : breakpoints.list_of(*stop.breakpoints.begin());
  return list == kFunctionList      ? "function breakpoint"
         : list == kInstructionList ? "instruction breakpoint"
                                    : "breakpoint";
}

Json event_of(const Stop& stop, Debugger& debugger, const EditorBreakpoints& breakpoints) {
  using enum Stop::Reason;
  switch (stop.reason) {
    case kStep: return {{"reason", "step"}};
    case kThreadExit: return {{"reason", "step"}, {"description", "The thread has exited"}};
    case kBreakpoint: return {{"reason", reason_of_breakpoint(stop, breakpoints)}};
    case kApiError:
      return {{"reason", "exception"}, {"description", "A CUDA call has failed"}, {"text", stop.notes.front()}};
    case kFault:
      return {
          {"reason", "exception"}, {"description", "GPU fault"}, {"text", fault_summary(debugger.faults().front())}};
    default: return {{"reason", "pause"}};
  }
}

}  // namespace

void Adapter::start_continuing() {
  stopped.clear();
  phase = Phase::kContinuing;
}

bool Adapter::has_cuda_started() {
  if (debugger.is_open()) return true;
  if (!is_without_debugger) begin_progress("Waiting for the program to start CUDA", true);
  if (!session.catch_start([this] { return hear_editor() || !editor.requests.empty(); })) return false;
  end_progress();
  return true;
}

// It also returns for a request that needs a lull, and is then called again.
void Adapter::continue_for_a_while() {
  try {
    const Stop stop = has_cuda_started() ? debugger.resume() : Stop{Stop::Reason::kPause};
    if (!debugger.is_open() && notice_ending()) return;
    if (stop.reason != Stop::Reason::kPause || !stop.notes.empty() || is_interrupted_) announce_stop(stop);
  } catch (const std::exception& error) {
    fail_move(error);
  }
}

void Adapter::step_after_response(std::function<std::optional<Stop>()> move) {
  debugger.require_movable();
  after_response([this, move = std::move(move)] {
    stopped.clear();
    phase = Phase::kStepping;
    begin_progress("Stepping", true);
    try {
      const std::optional<Stop> stop = move();
      if (!notice_ending()) announce_stop(stop.value_or(Stop{Stop::Reason::kPause}));
    } catch (const std::exception& error) {
      fail_move(error);
    }
  });
}

void Adapter::fail_move(const std::exception& error) {
  if (notice_ending(error.what())) return;
  editor.print(std::format("{}\n", printable(error.what())), "important");
  if (debugger.is_open()) return announce_stop({Stop::Reason::kPause});
  // The program waits for a debugger that it cannot have.
  leave(true);
  notice_ending();
}

void Adapter::announce_stop(Stop stop, const char* reason) {
  end_progress();
  phase = Phase::kStopped;
  is_interrupted_ = false;
  for (const std::string& note : stop.notes) output.line(note);
  Json event = event_of(stop, debugger, breakpoints);
  event.update({{"threadId", kFocusedThread}, {"allThreadsStopped", true}});
  if (reason != nullptr) event["reason"] = reason;
  for (const int number : stop.breakpoints) {
    if (breakpoints.list_of(number)) event["hitBreakpointIds"].push_back(number);
  }
  stopped.stop = std::move(stop);
  tell_focus();
  stopped.stopped_thread = told_focus_;
  breakpoints.announce_changes(editor);
  editor.event("stopped", event);
}

bool Adapter::tell_focus() {
  const std::optional<Thread> focus = debugger.is_open() ? debugger.focus() : std::nullopt;
  const std::optional<ThreadId> id = focus ? std::optional(focus->id()) : std::nullopt;
  if (std::exchange(told_focus_, id) == id) return false;
  editor.event("changedCudaFocus", describe_focus(focus));
  return true;
}

void Adapter::announce_focus() {
  if (!tell_focus()) return;
  stopped.pages.clear();
  if (client.takes_invalidation) {
    editor.event("invalidated", {{"areas", {"threads", "stacks", "variables"}}});
  } else {
    editor.event("stopped", {{"reason", "goto"},
                             {"description", "The focus has changed"},
                             {"threadId", kFocusedThread},
                             {"allThreadsStopped", true}});
  }
}

void Adapter::announce_changed_values() {
  stopped.pages.clear();
  if (client.takes_invalidation) editor.event("invalidated", {{"areas", Json::array({"variables"})}});
}

bool Adapter::notice_ending(const std::string& error) {
  if (phase < Phase::kConfiguring || phase >= Phase::kEnded) return phase >= Phase::kEnded;
  const std::optional<DebugSession::Ending> ending = session.notice_ending(error);
  if (session.has_target()) return false;
  for (ProgramOutput& stream : program_outputs) {
    for (int reads = 0; reads < kMostLastReads && stream.forward(editor);) reads++;
  }
  if (ending && !is_without_debugger) output.line(ending->text);
  end_progress();
  stopped.clear();
  phase = Phase::kEnded;
  if (const auto& last = session.last_ending(); last && last->exit_code)
    editor.event("exited", {{"exitCode", *last->exit_code}});
  editor.event("terminated");
  return true;
}

void Adapter::leave(std::optional<bool> kills) {
  end_progress();
  stopped.clear();
  interrupt();
  try {
    if (const std::string outcome = session.leave(kills); !outcome.empty()) output.line(outcome);
  } catch (const std::exception& error) {
    editor.print(std::format("{}\n", printable(error.what())), "important");
  }
  for (ProgramOutput& stream : std::exchange(program_outputs, {})) stream.discard_from_now_on();
}

}  // namespace warpsight::dap
