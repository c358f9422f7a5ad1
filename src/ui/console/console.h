#pragma once

#include "client/session/debug_session.h"
#include "ui/console/output.h"

namespace warpsight::console {

class Console;

using Script = std::vector<std::string>;

struct Command {
  std::string_view name;
  std::string_view aliases;  // With spaces between.
  std::string_view arguments;
  std::string_view help;
  void (*run)(Console& console, std::string_view arguments);
  bool repeats = false;  // On an empty line.
};

// Takes gdb's and cuda-gdb's commands, and hands the work to a DebugSession. It knows nothing of terminals.
class Console {
 public:
  Console(DebugSession& debugging, Output& answers) : session(debugging), output(answers) {}

  // It throws if it cannot.
  void attach(const std::string& target, std::chrono::milliseconds timeout);
  // Says where an attach has found the GPU.
  void show_attach(const std::string& target, const Stop& stop);
  // For `run`.
  void prepare(ProgramSpec program) { program_ = std::move(program); }

  // False, after saying why, if the command failed.
  bool execute(std::string_view line);
  // It throws at the first command that fails.
  void run_script(const Script& lines);
  // The lines up to "end" are not run, but given to `keep`.
  void record(std::function<void(Script)> keep);
  // What an empty line after `line` does; empty for nothing.
  static std::string repetition_of(std::string_view line);
  // The words that could replace the last word of `line`, which starts after one of these.
  static constexpr std::string_view kWordBreaks = " \t()[]*&+/,=!<>";
  std::vector<std::string> completions(std::string_view line);

  // Says so, and forgets it, if the program has ended. Null if it has not.
  std::optional<DebugSession::Ending> notice_ending(const std::string& error = {});
  // Detaches, or ends a program that we started.
  void leave();

  // For the commands.
  void start_program(bool is_restart);
  bool can_launch() const { return program_.has_value(); }
  void show_stop(const Stop& stop);
  void show_frame(bool with_header);
  void refuse_to_replace_target(const std::string& path) const;
  void forget_shown_thread() { shown_thread_.reset(); }

  DebugSession& session;
  Debugger& debugger = session.debugger;
  Output& output;
  bool is_done = false;
  // For a front end that must follow what the commands have done.
  std::optional<Stop> last_stop;
  std::uint64_t most_elements = expr::Style().most_elements;
  bool is_pretty = false;
  std::map<int, std::pair<expr::Expression, char>> displays;
  bool allows_scripts = false;
  std::map<int, Script> breakpoint_scripts;
  std::map<std::string, Script, std::less<>> definitions;

  // Where `list` and `x` go on.
  struct Cursor {
    std::optional<Frame> file;
    std::uint32_t line = 0;
    std::optional<MemoryRange> memory;
    char letter = 'x';
    std::uint64_t count = 1;
  } cursor;

 private:
  struct Recording {
    std::function<void(Script)> keep;
    Script lines;
    std::size_t open_blocks = 1;
  };

  void run_line(std::string_view line);
  void add_to_recording(std::string_view line);
  void run_breakpoint_scripts();

  std::optional<Recording> recording_;
  std::size_t script_depth_ = 0;
  Script due_;  // For the breakpoints of the last stop.
  std::uint64_t stops_ = 0;
  bool is_in_breakpoint_script_ = false;
  std::string target_;
  std::optional<ProgramSpec> program_;
  std::optional<ThreadId> shown_thread_;
  std::string shown_function_;
};

// Each in its own file.
std::span<const Command> running_commands();
std::span<const Command> breakpoint_commands();
std::span<const Command> stack_commands();
std::span<const Command> value_commands();
std::span<const Command> info_commands();
std::span<const Command> buffer_commands();
std::span<const Command> script_commands();

std::vector<const Command*> all_commands();
// By its whole name or a short form; null if there is none.
const Command* command_called(std::string_view word);
// The names that begin so. As in gdb, "pr" stays print and "sh" show, however many rarer commands begin like them.
std::vector<std::string> commands_beginning(std::string_view word);
const Command& command_named(std::string_view word, std::string_view line);
std::pair<std::string_view, std::string_view> split_command(std::string_view line);
std::vector<std::string> info_pages();
std::vector<std::string> setting_names();

// The first word, and the rest.
std::pair<std::string_view, std::string_view> first_word(std::string_view text);
// A positive number, or `otherwise` if there is no text.
std::uint32_t count_in(std::string_view text, std::uint32_t otherwise);
// The name that `word` is, or alone begins. Fails with a Mistake that names the nearest.
std::string choose(std::string_view word, std::string_view line, const std::vector<std::string>& names,
                   std::string_view noun);

// A Location as the user writes it, where "*EXPRESSION" is an address.
Location location_in(Console& console, std::string_view text);
// "#1  relay (depth=3) at rows.cu:9"
std::string frame_line(Console& console, const StackFrame& frame, std::size_t index);
Script read_script(const std::string& path);
void show_line(Console& console, std::string_view place);
void show_breakpoints(Console& console);
void set(Console& console, std::string_view arguments);
void show(Console& console, std::string_view arguments);
void show_displays(Console& console);

}  // namespace warpsight::console
