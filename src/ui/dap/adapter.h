#pragma once

#include "ui/console/console.h"
#include "ui/dap/editor_breakpoints.h"
#include "ui/dap/fields.h"
#include "ui/dap/program_output.h"
#include "ui/dap/server.h"
#include "ui/dap/stopped_state.h"

namespace warpsight::dap {

class Adapter;

// When a request can be served.
enum class Needs : std::uint8_t {
  kNothing,    // Even in the middle of a move, so it must not use the debugger then.
  kLull,       // A running GPU pauses unseen for it, and a step is finished first.
  kStop,       // Refused while the GPU runs.
  kInterrupt,  // It ends any move.
};

struct Handler {
  std::string_view command;
  Needs needs;
  Json (*run)(Adapter& adapter, const Json& arguments);  // Returns the body of the response.
};

template <typename Arguments>
Arguments arguments_type(Json (*handler)(Adapter&, const Arguments&));

template <auto Run>
Json run_with_typed_arguments(Adapter& adapter, const Json& arguments) {
  return Run(adapter, Fields::read<decltype(arguments_type(Run))>(arguments));
}

template <auto Run>
constexpr Handler handle(std::string_view command, Needs needs = Needs::kStop) {
  return {command, needs, run_with_typed_arguments<Run>};
}

// Each in its own file.
std::span<const Handler> session_requests();
std::span<const Handler> breakpoint_requests();
std::span<const Handler> running_requests();
std::span<const Handler> stack_requests();
std::span<const Handler> variable_requests();
std::span<const Handler> console_requests();
std::span<const Handler> memory_requests();
std::span<const Handler> code_requests();
std::span<const Handler> cuda_requests();

// What the editor said of itself in `initialize`.
struct Client {
  Request greeting;
  std::uint32_t first_line = 1;
  std::uint32_t first_column = 1;
  bool shows_progress = false;
  bool takes_invalidation = false;
};

// One session. It has one thread: the debugger asks often whether it is interrupted, and the editor is heard then.
class Adapter {
 public:
  enum class Phase : std::uint8_t { kNew, kInitialized, kConfiguring, kStopped, kContinuing, kStepping, kEnded, kDone };

  Adapter(Connection& connection, const Options& given);
  void serve();

  // For the handlers.
  const Request& request() const { return *request_; }
  void after_response(std::function<void()> work) { follow_up_ = std::move(work); }
  bool is_running() const { return phase == Phase::kContinuing || phase == Phase::kStepping; }
  void interrupt() { is_interrupted_ = true; }
  void cancel(std::optional<std::int32_t> seq, const std::optional<std::string>& progress);
  // The editor shows it until the request or the move is done. Work that cannot be interrupted is shown at once.
  void begin_progress(std::string title, bool is_cancellable);

  // Runs a command of the console and returns what it printed. Fails if the command does.
  std::string execute(std::string_view line);
  // `move` returns null if it has not changed where the threads are.
  void step_after_response(std::function<std::optional<Stop>()> move);
  void start_continuing();
  void announce_stop(Stop stop, const char* reason = nullptr);
  // Tells the editor if the focus is not what it was last told, and makes it read its stacks again.
  void announce_focus();
  // After a write, or a command that may have made one.
  void announce_changed_values();
  // Kills the program, or detaches from it, as DebugSession::leave does.
  void leave(std::optional<bool> kills = std::nullopt);

  Connection& editor;
  const Options& options;
  Phase phase = Phase::kNew;
  Client client;
  console::Output output;
  DebugSession session;
  Debugger& debugger = session.debugger;
  console::Console console{session, output};  // For what is typed into the editor's debug console.
  Sources sources;
  EditorBreakpoints breakpoints{debugger, sources, client.first_line};
  StoppedState stopped;
  std::vector<ProgramOutput> program_outputs;
  std::vector<ThreadId> memory_owners;  // A memory reference outlives its stop, and names its thread by a place here.
  std::optional<bool> stops_on_attach;
  bool is_without_debugger = false;

 private:
  struct Progress {
    std::string title;
    bool is_cancellable = false;
    Deadline shown_from;
    std::optional<std::int32_t> request;
    std::string id;  // Empty until it is shown.
  };

  void take_in(std::chrono::milliseconds timeout);
  bool hear_editor();
  void answer_urgent_requests();
  void answer(const Request& request);
  void check_phase(const Handler& handler) const;
  void show_progress();
  void end_progress();
  void say(const std::string& text, bool is_error);

  void continue_for_a_while();
  bool has_cuda_started();
  void fail_move(const std::exception& error);
  bool tell_focus();
  bool notice_ending(const std::string& error = {});

  const Request* request_ = nullptr;
  std::function<void()> follow_up_;
  bool is_interrupted_ = false;
  Deadline next_hearing_;
  std::optional<Progress> progress_;
  int progress_count_ = 0;
  std::optional<std::string> captured_;
  std::optional<ThreadId> told_focus_;
};

// True for a line of the console that starts, moves or ends the program.
bool is_running_command(std::string_view line);

// The body of changedCudaFocus.
Json describe_focus(const std::optional<Thread>& focus);

}  // namespace warpsight::dap
