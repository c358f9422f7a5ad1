// Expressions, and the debug console.

#include <algorithm>

#include "ui/dap/frames.h"
#include "ui/dap/variables.h"

namespace warpsight::dap {
namespace {

constexpr std::uint64_t kElementsForClipboard = 65536;

// Null if it is none. Unlike the console, this takes no beginnings of names, which could be variables.
const console::Command* command_called(std::string_view word) {
  for (const console::Command* command : console::all_commands()) {
    if (command->name == word || std::ranges::count(split(command->aliases, " "), word) > 0) return command;
  }
  return nullptr;
}

template <typename Work>
bool succeeds(Work work) {
  try {
    return work();
  } catch (const Failure&) {
    return false;
  }
}

// The mark that makes a line a command, as in NVIDIA's extension; empty if it has none.
std::string_view command_mark_of(std::string_view line) {
  return line.starts_with('`') ? "`" : line.starts_with("-exec ") ? "-exec " : "";
}

// A variable comes before a command of its name. A lone `k` or `n` that is out of scope must not kill or step.
bool is_command(Adapter& adapter, const FrameRef& frame, std::string_view line) {
  const auto [word, rest] = console::split_command(line);
  const console::Command* command = command_called(word);
  if (command == nullptr || line.substr(word.size(), 1).find_first_of("0123456789") == 0) return false;
  const bool parses = succeeds([&] { return !expr::Expression::parse(line).text.empty(); });
  if (parses && succeeds([&, name = word] { return scope_of(adapter.debugger, frame).find(name).has_value(); }))
    return false;
  if (word.size() > 1) return true;
  if (is_running_command(line) || command->name == "delete") return false;
  return !parses || (command->name == "print" && !rest.empty());
}

void move_by_command(Adapter& adapter, const std::string& line, bool continues) {
  const auto say_continued = [&adapter] {
    adapter.editor.event("continued", {{"threadId", kFocusedThread}, {"allThreadsContinued", true}});
  };
  if (continues) {
    if (adapter.debugger.is_open()) adapter.debugger.require_movable();
    return adapter.after_response([&adapter, say_continued] {
      say_continued();
      adapter.start_continuing();
    });
  }
  adapter.step_after_response([&adapter, line, say_continued] {
    say_continued();
    adapter.console.last_stop.reset();
    adapter.console.execute(line);
    // The console has printed them.
    if (auto& stop = adapter.console.last_stop; stop && !stop->is_on_host()) stop->notes.clear();
    return adapter.console.last_stop;
  });
}

// A bare line number is in the file of the frame that the editor shows, which the console has not printed.
void follow_selected_frame(Adapter& adapter) {
  Debugger& debugger = adapter.debugger;
  if (!debugger.is_open() || !debugger.focus()) return;
  const Frame shown = debugger.stack()[debugger.selected_frame()].source;
  console::Console::Cursor& cursor = adapter.console.cursor;
  if (cursor.file && cursor.file->file == shown.file && cursor.file->line == shown.line) return;
  cursor.file = shown;
  cursor.line = 0;
}

std::string run_command(Adapter& adapter, const FrameRef& frame, std::string_view line) {
  if (line.empty()) fail("a command is missing; 'help' lists them");
  const auto [word, rest] = console::split_command(line);
  const std::string_view name = console::command_named(word, line).name;
  if (name == "run" || name == "start") fail("the editor starts the program; use its restart");
  if (name == "quit") fail("the editor ends the session; 'detach' and 'kill' let the program go");
  if (adapter.debugger.is_open()) select(adapter.debugger, frame);
  follow_selected_frame(adapter);
  if (is_running_command(line) && name != "detach" && name != "kill") {
    move_by_command(adapter, std::string(line), name == "continue" && rest.empty());
    return {};
  }
  adapter.begin_progress(std::string(name), true);
  std::string text = adapter.execute(line);
  adapter.after_response([&adapter, may_write = line.find('=') != std::string_view::npos] {
    if (!adapter.session.has_target()) return;
    adapter.stopped.pages.clear();
    adapter.breakpoints.announce_changes(adapter.editor);
    adapter.announce_focus();
    if (may_write) adapter.announce_changed_values();
  });
  return text;
}

struct EvaluateArguments : FormatArguments {
  std::string text{trimmed(need<std::string>("expression"))};
  std::optional<std::size_t> frame = maybe<std::size_t>("frameId");
  std::string context = get<std::string>("context", "repl");
};

Json evaluate_request(Adapter& adapter, const EvaluateArguments& given) {
  const FrameRef frame = adapter.debugger.is_open() ? frame_numbered(adapter, given.frame) : FrameRef();
  const bool is_typed = given.context == "repl";
  if (const std::string_view mark = command_mark_of(given.text);
      is_typed && (!mark.empty() || is_command(adapter, frame, given.text)))
    return {{"result", run_command(adapter, frame, trimmed(std::string_view(given.text).substr(mark.size())))},
            {"variablesReference", 0}};
  const expr::Expression expression = expr::Expression::parse(given.text);
  const bool writes = assigns(expression.root);
  if (writes && !is_typed) fail("this would change the program; assign in the debug console");
  FrameScope scope = scope_of(adapter.debugger, frame);
  Child result{given.text, writes ? "" : given.text, {}, {}};
  try {
    result.value = evaluate(expression, scope);
  } catch (const expr::Unavailable& unavailable) {
    result.text = std::format("<{}>", unavailable.what());
  }
  if (writes) adapter.after_response([&adapter] { adapter.announce_changed_values(); });
  const std::uint64_t elements = given.context == "clipboard" ? kElementsForClipboard : adapter.console.most_elements;
  return describe_value(adapter, frame, scope, result, {given.letter, elements, is_typed}, "result");
}

std::size_t utf16_units_of(unsigned char byte) { return byte >= 0xf0 ? 2 : (byte & 0xc0) != 0x80 ? 1 : 0; }

struct CompletionsArguments : Fields {
  std::string text = need<std::string>("text");
  std::uint32_t column = need<std::uint32_t>("column");
  std::optional<std::size_t> frame = maybe<std::size_t>("frameId");
};

Json completions(Adapter& adapter, const CompletionsArguments& given) {
  const std::size_t cursor = given.column - std::min(given.column, adapter.client.first_column);
  std::size_t length = 0;
  for (std::size_t units = 0; length < given.text.size() && units + utf16_units_of(given.text[length]) <= cursor;)
    units += utf16_units_of(given.text[length++]);
  const std::string_view mark = command_mark_of(given.text.substr(0, length));
  const std::string line = given.text.substr(mark.size(), length - mark.size());
  // Typing must not move the focus, so another thread's frame gets the names of the selected one.
  if (const FrameRef frame = frame_numbered(adapter, given.frame);
      frame.thread == frame_numbered(adapter, std::nullopt).thread)
    select(adapter.debugger, frame);
  const std::size_t start = line.find_last_of(console::Console::kWordBreaks) + 1;
  const bool follows_command = start > 0 && command_called(console::split_command(line).first) != nullptr;
  std::vector<std::string> words = adapter.console.completions(follows_command ? line : "print " + line);
  if (start == 0) std::ranges::move(adapter.console.completions(line), std::back_inserter(words));
  // Editors differ on where `start` counts from, and all replace the word that is being typed.
  const std::size_t kept = line.substr(start).rfind('.') + 1;
  Json targets = Json::array();
  for (const std::string& word : words) targets.push_back({{"label", word.substr(kept)}});
  return {{"targets", targets}};
}

constexpr std::array kConsoleRequests{handle<evaluate_request>("evaluate"), handle<completions>("completions")};

}  // namespace

std::span<const Handler> console_requests() { return kConsoleRequests; }

bool is_running_command(std::string_view line) {
  line = trimmed(line);
  return !line.empty() && succeeds([line] {
    const std::string_view name = console::command_named(console::split_command(line).first, line).name;
    return std::ranges::count(console::running_commands(), name, &console::Command::name) > 0;
  });
}

}  // namespace warpsight::dap
