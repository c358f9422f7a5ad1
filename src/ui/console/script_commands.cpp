#include <algorithm>

#include "base/places.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

constexpr std::size_t kLargestCommandFile = 1 << 20;

// The editor must know beforehand which commands let the GPU run.
void require_scripts(const Console& console) {
  if (!console.allows_scripts) fail("scripts run only in 'warpsight attach' and 'warpsight debug'");
}

void commands(Console& console, std::string_view arguments) {
  require_scripts(console);
  Breakpoints& breakpoints = console.debugger.breakpoints();
  if (breakpoints.all().empty()) fail("there is no breakpoint");
  const auto number = static_cast<int>(count_in(arguments, breakpoints.all().rbegin()->first));
  breakpoints.at(number);
  console.record([&console, number](Script lines) { console.breakpoint_scripts[number] = std::move(lines); });
}

void define(Console& console, std::string_view name) {
  require_scripts(console);
  if (name.empty() || !split_command(name).second.empty()) fail("give one name, of letters, '-' and '_'");
  if (command_called(name) != nullptr) fail("{} is one of the debugger's own commands", name);
  console.record([&console, own = std::string(name)](Script lines) { console.definitions[own] = std::move(lines); });
}

void source(Console& console, std::string_view path) {
  require_scripts(console);
  console.run_script(read_script(with_home_expanded(std::string(path))));
}

// Its output is collected, since ours may be JSON or an editor's protocol.
void shell(Console& console, std::string_view command) {
  const Descriptor output = memory_file({});
  Subprocess child({"/bin/sh", {"sh", "-c", std::string(command)}, {-1, output.get(), output.get()}});
  while (!child.wait_until(Clock::now() + std::chrono::milliseconds(50))) {
    if (console.session.is_interrupted()) child.kill();
  }
  const SharedBytes text = map_file(output.get(), "its output");
  for (const std::string_view line : split(as_text(text.view), "\n")) console.output.line(line);
  if (!child.wait().is_success()) fail("it {}", child.wait().text());
}

void print_formatted(Console& console, std::string_view arguments) {
  FrameScope scope = console.debugger.scope();
  const std::string text = LogMessage::from_printf(arguments).text_in(scope);
  for (const std::string_view line : split(text, "\n")) console.output.line(line);
}

void apply_to_threads(Console& console, std::string_view arguments) {
  const auto [verb, rest] = first_word(arguments);
  const auto [extent, line] = first_word(rest);
  if (verb != "apply" || line.empty())
    fail("write 'thread apply warp|block|all COMMAND'; 'cuda thread X,Y,Z' changes the focus");
  const std::string chosen = choose(extent, arguments, {"warp", "block", "all"}, "choice");
  const Command& command = command_named(split_command(line).first, line);
  if (std::ranges::count(running_commands(), command.name, &Command::name) > 0 ||
      std::ranges::count(script_commands(), command.name, &Command::name) > (command.name == "printf" ? 1 : 0))
    fail("'{}' cannot be run in each thread", command.name);
  Debugger& debugger = console.debugger;
  const Thread focus = debugger.require_focus();
  const std::size_t frame = debugger.selected_frame();
  for (const Warp& warp : focus.device->warps) {
    const bool is_in_block = warp.grid == focus.warp->grid && warp.block_idx == focus.warp->block_idx;
    if (chosen != "all" && (chosen == "warp" ? &warp != focus.warp : !is_in_block)) continue;
    for (const std::uint32_t lane : SetBits(warp.valid)) {
      if (console.session.is_interrupted()) break;
      const Thread thread{focus.device, &warp, lane};
      console.output.line(std::format("[{}]", text_of(thread.id())), Output::Tone::kFaint);
      try {
        debugger.set_focus(thread);
        command.run(console, split_command(line).second);
      } catch (const Failure& failure) {
        console.output.line(std::format("<{}>", failure.what()));
      }
    }
  }
  debugger.set_focus(focus);
  debugger.select_frame(std::min(frame, debugger.stack().size() - 1));
}

constexpr std::array kScriptCommands{
    Command{"commands", "", "[NUMBER]", "Run the next lines, up to 'end', whenever that breakpoint stops", commands},
    Command{"define", "", "NAME", "Make a command of the next lines, up to 'end'; $arg0 is its first word", define},
    Command{"source", "", "FILE", "Run the commands in a file, up to the first that fails", source},
    Command{"shell", "!", "COMMAND", "Run a shell command", shell},
    Command{"printf", "", "\"FORMAT\",EXPRESSION...", "Print values in a text", print_formatted},
    Command{"thread", "", "apply warp|block|all COMMAND",
            "Run a command in each thread of the warp, the block or the GPU", apply_to_threads},
};

}  // namespace

std::span<const Command> script_commands() { return kScriptCommands; }

Script read_script(const std::string& path) {
  const std::string text = read_users_file(path, kLargestCommandFile, "file of commands");
  if (text.find('\0') != std::string::npos) fail("{} is not UTF-8 text; save it as that", path);
  const auto lines = split(std::string_view(text).substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0), "\r\n");
  return {lines.begin(), lines.end()};
}

}  // namespace warpsight::console
