// The part of Adapter that takes requests and answers them.

#include "ui/dap/adapter.h"

#include <algorithm>

#include "base/log.h"
#include "core/render/fault_text.h"
#include "core/render/text.h"
#include "ui/dap/relay.h"

namespace warpsight::dap {
namespace {

using namespace std::chrono_literals;

const Handler* handler_of(const Request& request) {
  for (const auto& group :
       {session_requests(), breakpoint_requests(), running_requests(), stack_requests(), variable_requests(),
        console_requests(), memory_requests(), code_requests(), cuda_requests()}) {
    const auto found = std::ranges::find(group, request.command, &Handler::command);
    if (found != group.end()) return &*found;
  }
  return nullptr;
}

Needs needs_of(const Request& request) {
  const Handler* handler = handler_of(request);
  return handler != nullptr ? handler->needs : Needs::kNothing;
}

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
    case kWatchpoint: return {{"reason", "data breakpoint"}, {"text", stop.notes.front()}};
    case kApiError:
      return {{"reason", "exception"}, {"description", "A CUDA call has failed"}, {"text", stop.notes.front()}};
    case kFinding:
      return {{"reason", "exception"}, {"description", "A check has failed"}, {"text", stop.notes.front()}};
    case kFault:
      return {
          {"reason", "exception"}, {"description", "GPU fault"}, {"text", fault_summary(debugger.faults().front())}};
    default: return {{"reason", "pause"}};
  }
}

}  // namespace

Adapter::Adapter(Connection& connection, const Options& given)
    : editor(connection),
      options(given),
      output([this](const std::string& text, bool is_error) { say(text, is_error); }, false, given.source_maps, false),
      session([this](const std::string& text) { output.line(text); }, [this] { return hear_editor(); }) {
  debugger.listener().on_sites_changed = [this](int) { breakpoints.announce_changes(editor); };
  debugger.listener().wants_pause = [this] { return phase == Phase::kContinuing && !editor.requests.empty(); };
}

void Adapter::serve() {
  while (phase != Phase::kDone) {
    const bool is_idle = editor.requests.empty() && phase != Phase::kContinuing;
    take_in(is_idle ? 200ms : 0ms);
    answer_urgent_requests();
    if (!editor.requests.empty()) {
      const Request next = std::move(editor.requests.front());
      editor.requests.pop_front();
      if (!is_running()) is_interrupted_ = false;
      if (phase == Phase::kInitialized && is_for_another_host(next)) {
        if (relay(editor, options, client.greeting, next)) return;
        phase = Phase::kEnded;
        continue;
      }
      answer(next);
      if (const std::function<void()> work = std::exchange(follow_up_, nullptr)) work();
    } else if (!editor.is_open()) {
      break;
    } else if (phase == Phase::kContinuing) {
      continue_for_a_while();
    } else {
      notice_ending();
    }
  }
  leave();
}

void Adapter::take_in(std::chrono::milliseconds timeout) {
  std::vector<int> others;
  std::ranges::transform(program_outputs, std::back_inserter(others), &ProgramOutput::our_end);
  editor.take_in(timeout, others);
  for (ProgramOutput& stream : program_outputs) stream.forward(editor);
}

bool Adapter::hear_editor() {
  // It is asked for each warp of a stop.
  if (Clock::now() >= next_hearing_) {
    take_in(0ms);
    answer_urgent_requests();
    show_progress();
    next_hearing_ = Clock::now() + 1ms;
  }
  return is_interrupted_;
}

// Those that go ahead of the others, and need nothing of the debugger.
void Adapter::answer_urgent_requests() {
  const auto is_urgent = [this](const Request& one) {
    const Needs needs = needs_of(one);
    return one.command == "cancel" || (is_running() && (needs == Needs::kNothing || needs == Needs::kStop));
  };
  std::deque<Request>& waiting = editor.requests;
  for (auto found = waiting.end(); (found = std::ranges::find_if(waiting, is_urgent)) != waiting.end();) {
    const Request urgent = std::move(*found);
    waiting.erase(found);
    answer(urgent);
  }
  if (is_running() && (!editor.is_open() || std::ranges::count(waiting, Needs::kInterrupt, needs_of) > 0)) interrupt();
}

void Adapter::check_phase(const Handler& handler) const {
  if (handler.needs == Needs::kInterrupt) return;
  if (phase == Phase::kNew && handler.command != "initialize") fail("'initialize' must come first");
  if (handler.needs != Needs::kStop) return;
  if (phase == Phase::kEnded) fail("the program has ended");
  if (phase != Phase::kStopped) fail("'launch' or 'attach', and then 'configurationDone', must come first");
}

void Adapter::answer(const Request& request) {
  const Handler* handler = handler_of(request);
  if (handler == nullptr) return editor.refuse(request, std::format("there is no request '{}'", request.command));
  if (is_running() && handler->needs == Needs::kStop)
    return editor.refuse(request, "the GPU is running; pause it first", "notStopped");
  write_log(LogLevel::kDebug, "request {}", handler->command);
  const Request* const outer = std::exchange(request_, &request);
  const bool owns_progress = outer == nullptr && !progress_;
  try {
    check_phase(*handler);
    editor.respond(request, handler->run(*this, request.arguments));
  } catch (const std::exception& error) {
    const bool was_cancelled = outer == nullptr && is_interrupted_ && !is_running();
    editor.refuse(request, error.what(), was_cancelled ? "cancelled" : nullptr);
    if (handler->needs != Needs::kNothing) follow_up_ = [this, why = std::string(error.what())] { notice_ending(why); };
  }
  request_ = outer;
  if (owns_progress) end_progress();
}

void Adapter::cancel(std::optional<std::int32_t> seq, const std::optional<std::string>& progress) {
  const auto waiting = std::ranges::find(editor.requests, seq, &Request::seq);
  if (waiting != editor.requests.end() && needs_of(*waiting) == Needs::kStop) {
    editor.refuse(*waiting, "it was cancelled", "cancelled");
    editor.requests.erase(waiting);
  }
  if (progress_ && progress_->is_cancellable && (progress == progress_->id || (seq && seq == progress_->request)))
    interrupt();
}

void Adapter::begin_progress(std::string title, bool is_cancellable) {
  if (progress_) return;
  progress_ = {std::move(title),
               is_cancellable,
               Clock::now() + (is_cancellable ? 500ms : 0ms),
               request_ != nullptr ? std::optional(request_->seq) : std::nullopt,
               {}};
  show_progress();
}

void Adapter::show_progress() {
  if (!client.shows_progress || !progress_ || !progress_->id.empty() || Clock::now() < progress_->shown_from) return;
  progress_->id = std::to_string(++progress_count_);
  Json body{{"progressId", progress_->id}, {"title", progress_->title}, {"cancellable", progress_->is_cancellable}};
  set_if_known(body, "requestId", progress_->request);
  editor.event("progressStart", std::move(body));
}

void Adapter::end_progress() {
  if (progress_ && !progress_->id.empty()) editor.event("progressEnd", {{"progressId", progress_->id}});
  progress_.reset();
}

void Adapter::say(const std::string& text, bool is_error) {
  if (captured_) {
    *captured_ += text;
  } else {
    editor.print(text, is_error ? "stderr" : "console");
  }
}

std::string Adapter::execute(std::string_view line) {
  captured_ = "";
  const bool has_worked = console.execute(line);
  std::string text = std::exchange(captured_, std::nullopt).value_or("");
  if (text.ends_with('\n')) text.pop_back();
  if (!has_worked) throw Failure(text.starts_with("error: ") ? text.substr(7) : text);
  return text;
}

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
