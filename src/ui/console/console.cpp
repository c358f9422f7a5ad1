#include "ui/console/console.h"

#include <algorithm>
#include <ranges>

#include "base/numbers.h"
#include "base/text.h"
#include "core/debugger/table_json.h"
#include "core/debugger/views.h"
#include "core/render/stack_text.h"
#include "core/render/text.h"

namespace warpsight::console {
namespace {

constexpr std::size_t kLongestLine = 16384;

using Reason = Stop::Reason;
using Tone = Output::Tone;

constexpr std::array kReasonNames{"step",      "breakpoint",  "pause",   "fault",
                                  "api-error", "thread-exit", "finding", "watchpoint"};

void show_faults(Console& console) {
  Report report;
  report.faults = console.debugger.faults();
  console.output.report(report);
  console.output.page("\n");
}

using Groups = std::vector<std::span<const Command>>;

Groups common_groups() {
  return {running_commands(), breakpoint_commands(), stack_commands(), value_commands(), info_commands()};
}
Groups rare_groups() { return {buffer_commands(), script_commands()}; }

std::string headline_of(const Stop& stop) {
  return std::format("{} {}{}.", stop.reason == Reason::kWatchpoint ? "Watchpoint" : "Breakpoint",
                     join(stop.breakpoints, " and "), stop.warps > 1 ? ", hit by " + counted(stop.warps, "warp") : "");
}

Json changes_of(const Stop& stop) {
  Json all;
  for (const Change& one : stop.changes) {
    all.push_back({{"breakpoint", one.breakpoint},
                   {"expression", one.expression},
                   {"old", one.old_value},
                   {"new", one.new_value}});
  }
  return all;
}

// A "#" after a space starts one, outside quotes. The commands that take free text have none.
std::string_view without_comment(const Command& command, std::string_view text) {
  if (command.name == "echo" || command.name == "log" || command.name == "shell") return text;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (quote == 0 && text[at] == '#' && (at == 0 || text[at - 1] == ' ' || text[at - 1] == '\t'))
      return trimmed(text.substr(0, at));
    if (text[at] == quote || (quote == 0 && (text[at] == '"' || text[at] == '\'')))
      quote = quote == 0 ? text[at] : '\0';
  }
  return text;
}

Script with_arguments(Script lines, std::string_view arguments) {
  const std::vector<std::string_view> words = split(arguments, " \t");
  for (std::string& line : lines) {
    for (std::size_t at = 0; (at = line.find("$arg", at)) != std::string::npos;) {
      const char last = line.c_str()[at + 4];
      const auto index = static_cast<std::size_t>(last - '0');
      if (index < 10 && index >= words.size()) fail("there is no word for $arg{}", index);
      const std::string word = last == 'c' ? std::to_string(words.size()) : index < 10 ? std::string(words[index]) : "";
      if (!word.empty()) line.replace(at, 5, word);
      at += std::max<std::size_t>(word.size(), 1);
    }
  }
  return lines;
}

}  // namespace

const Command* command_called(std::string_view word) {
  for (const Command* command : all_commands()) {
    if (command->name == word || std::ranges::count(split(command->aliases, " "), word) > 0) return command;
  }
  return nullptr;
}

std::vector<std::string> commands_beginning(std::string_view word) {
  std::vector<std::string> names;
  const auto add = [&](const Groups& groups) {
    for (const Command& command : std::views::join(groups)) {
      if (command.name.starts_with(word)) names.emplace_back(command.name);
    }
  };
  add(common_groups());
  if (names.size() != 1) add(rare_groups());
  return names;
}

const Command& command_named(std::string_view word, std::string_view line) {
  if (const Command* exact = command_called(word)) return *exact;
  const std::vector<std::string> begun = commands_beginning(word);
  return *command_called(choose(word, line, begun.empty() ? commands_beginning("") : begun, "command"));
}

// "p/x" and "p$R4" need no space, as in gdb.
std::pair<std::string_view, std::string_view> split_command(std::string_view line) {
  if (line.empty()) return {};
  const std::size_t end = std::clamp<std::size_t>(
      line.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"), 1, line.size());
  return {line.substr(0, end), trimmed(line.substr(end))};
}

std::vector<const Command*> all_commands() {
  std::vector<const Command*> all;
  for (const Groups& groups : {common_groups(), rare_groups()}) {
    for (const Command& command : std::views::join(groups)) all.push_back(&command);
  }
  return all;
}

std::pair<std::string_view, std::string_view> first_word(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of(" \t"), text.size());
  return {text.substr(0, end), trimmed(text.substr(end))};
}

std::uint32_t count_in(std::string_view text, std::uint32_t otherwise) {
  if (text.empty()) return otherwise;
  if (const auto number = parse_number<std::uint32_t>(text)) return *number;
  const std::size_t wrong = text.find_first_not_of("0123456789");
  throw expr::Mistake(text, wrong != std::string_view::npos ? wrong : 0, "a whole number is needed here");
}

std::string choose(std::string_view word, std::string_view line, const std::vector<std::string>& names,
                   std::string_view noun) {
  if (std::ranges::count(names, word) > 0) return std::string(word);
  std::vector<std::string> begun;
  std::ranges::copy_if(names, std::back_inserter(begun),
                       [word](const std::string& name) { return name.starts_with(word); });
  if (begun.size() == 1) return begun.front();
  const std::size_t position = word.empty() ? line.size() : word.data() - line.data();
  if (!begun.empty())
    throw expr::Mistake(line, position, std::format("which {} is meant? There are {}", noun, join(begun, ", ")));
  const std::string_view nearest = nearest_name(word, std::vector<std::string_view>(names.begin(), names.end()));
  throw expr::Mistake(line, position,
                      std::format("there is no such {}; {}'help' lists all", noun,
                                  is_near(word, nearest) ? std::format("the nearest is '{}', and ", nearest) : ""));
}

void Console::attach(const std::string& target, std::chrono::milliseconds timeout) {
  show_attach(target, session.attach(target, timeout));
}

void Console::show_attach(const std::string& target, const Stop& stop) {
  target_ = target;
  output.line(session.pid() != 0 ? std::format("Attached to process {}. Its host threads run on.", session.pid())
                                 : "Opened " + target + ".",
              Output::Tone::kFaint);
  show_stop(stop);
  output.end_answer("attach " + target);
}

void Console::start_program(bool is_restart) {
  if (!program_) fail("no program is running; 'warpsight debug -- COMMAND' starts one");
  if (session.has_target() && is_restart) output.line(session.kill());
  if (!session.has_target()) session.start(*program_);
  shown_thread_.reset();
  if (!session.catch_start(session.is_interrupted) && !notice_ending())
    output.line("The program runs, and has not started CUDA yet; 'continue' waits for it.");
}

std::optional<DebugSession::Ending> Console::notice_ending(const std::string& error) {
  std::optional<DebugSession::Ending> ending = session.notice_ending(error);
  if (!ending) return ending;
  if (ending->is_failure) output.field("error", ending->text);
  output.line(ending->text, Output::Tone::kStrong);
  output.field("ended", {{"exit_code", ending->exit_code}});
  return ending;
}

void Console::leave() {
  if (session.pid() == 0) return;
  if (!notice_ending()) output.line(session.leave());
  output.end_answer("quit");
}

bool Console::execute(std::string_view line) {
  line = trimmed(line);
  if (line.empty() || line.starts_with('#')) return true;
  bool has_worked = true;
  try {
    if (line.size() > kLongestLine)
      fail("the line has {} characters, and the limit is {}", with_commas(line.size()), with_commas(kLongestLine));
    script_depth_ = 0;
    is_in_breakpoint_script_ = false;
    due_.clear();
    run_line(line);
  } catch (const std::exception& error) {
    const std::optional<DebugSession::Ending> ending = notice_ending(error.what());
    has_worked = ending && !ending->is_failure;
    if (!ending) output.error(error);
  }
  output.end_answer(line.substr(0, kLongestLine));
  return has_worked;
}

void Console::run_line(std::string_view line) {
  if (line.empty() || line.starts_with('#')) return;
  if (recording_) return add_to_recording(line);
  const auto [word, arguments] = split_command(line);
  if (const auto own = definitions.find(word); own != definitions.end())
    return run_script(with_arguments(own->second, arguments));
  const Command& command = command_named(word, line);
  notice_ending();
  command.run(*this, without_comment(command, arguments));
  if (!is_in_breakpoint_script_) run_breakpoint_scripts();
}

void Console::run_script(const Script& lines) {
  constexpr std::size_t kDeepest = 32;
  if (++script_depth_ > kDeepest) fail("scripts call each other more than {} deep", kDeepest);
  for (const std::string& line : lines) {
    if (session.is_interrupted()) fail("the script was interrupted");
    if (!is_done) run_line(trimmed(line));
  }
  script_depth_--;
}

// As in gdb, a script ends with the first command that lets the GPU run. So one that continues needs no recursion.
void Console::run_breakpoint_scripts() {
  is_in_breakpoint_script_ = true;
  while (!due_.empty() && !session.is_interrupted()) {
    for (const std::uint64_t stop = stops_; const std::string& line : std::exchange(due_, {})) {
      if (stops_ == stop && !is_done && line != "silent") run_line(line);
    }
  }
  is_in_breakpoint_script_ = false;
}

void Console::record(std::function<void(Script)> keep) {
  recording_ = Recording{std::move(keep), {}};
  if (script_depth_ == 0) output.line("Give one command a line, and then 'end'.", Tone::kFaint);
}

void Console::add_to_recording(std::string_view line) {
  if (!recording_) return;
  const std::string_view word = first_word(line).first;
  recording_->open_blocks += word == "commands" || word == "define" ? 1 : word == "end" ? -1 : 0;
  if (recording_->open_blocks > 0) {
    recording_->lines.emplace_back(line);
    return;
  }
  recording_->keep(std::move(recording_->lines));
  recording_.reset();
}

void Console::refuse_to_replace_target(const std::string& path) const {
  if (std::error_code missing; std::filesystem::equivalent(path, target_, missing))
    fail("{} is the dump that is open; give the output another name", path);
}

std::string Console::repetition_of(std::string_view line) {
  line = trimmed(line);
  try {
    const Command* command = line.empty() ? nullptr : &command_named(split_command(line).first, line);
    if (command == nullptr || !command->repeats) return {};
    return std::string(command->name == "list" || command->name == "x" ? command->name : line);
  } catch (const Failure&) {
    return {};
  }
}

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
  stops_++;
  due_.clear();
  for (const int number : stop.breakpoints) std::ranges::copy(breakpoint_scripts[number], std::back_inserter(due_));
  output.field(
      "stop",
      {{"reason", kReasonNames.at(raw(stop.reason))}, {"breakpoints", stop.breakpoints}, {"warps", stop.warps}});
  if (!stop.changes.empty()) output.field("changes", changes_of(stop));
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
