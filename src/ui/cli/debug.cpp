#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include "base/descriptor.h"
#include "client/launch/agent_environment.h"
#include "ui/cli/remote_commands.h"
#include "ui/cli/served.h"
#include "ui/cli/source_maps.h"
#include "ui/cli/support.h"
#include "ui/console/console.h"
#include "ui/console/line_editor.h"
#include "ui/remote_console/relay.h"
#include "ui/remote_console/remote_console.h"

namespace warpsight::cli {
namespace {

using console::Console;

std::atomic<bool> is_interrupted = false;

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { is_interrupted = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

bool take_interrupt() { return is_interrupted.exchange(false); }

// `console` is a Console or a RemoteConsole, here and below.
bool execute(auto& console, std::string_view line) {
  is_interrupted = false;
  return console.execute(line);
}

void converse(auto& console) {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    for (std::string line; !console.is_done && std::getline(std::cin, line);) execute(console, line);
    return;
  }
  console::LineEditor editor({[&console](std::string_view line) { return console.completions(line); },
                              [&console] { return static_cast<bool>(console.notice_ending()); }, take_interrupt});
  for (std::string last; !console.is_done;) {
    is_interrupted = false;
    const std::optional<std::string> line = editor.read();
    if (!line || console.is_done) return;
    last = line->empty() ? Console::repetition_of(last) : *line;
    execute(console, last);
  }
}

console::Output users_output(const ConsoleOptions& options) {
  const auto sink = [](const std::string& text, bool is_error) {
    write_all(is_error ? STDERR_FILENO : STDOUT_FILENO, bytes_in(text), "the answer");
  };
  return {sink, options.is_json, source_mappings(options.source_maps), wants_colour(STDOUT_FILENO)};
}

DebugSession session_printing_to(console::Output& output) {
  return {[&output](const std::string& text) { output.line(text); }, [] { return is_interrupted.load(); }};
}

int obey_user(auto& console, const std::vector<console::Script>& scripts, bool is_batch) {
  catch_interrupts();
  bool have_all_worked = true;
  for (const console::Script& script : scripts)
    have_all_worked &=
        std::ranges::all_of(script, [&](const std::string& line) { return console.is_done || execute(console, line); });
  if (!is_batch) converse(console);
  is_interrupted = false;
  console.leave();
  return is_batch && !have_all_worked ? 1 : 0;
}

int run_relayed_console(const ConsoleOptions& options, const std::function<void(Console&)>& open) {
  console::RelayedOutput output(remote::kAnswersDescriptor, options.is_json, source_mappings(options.source_maps),
                                wants_colour(STDOUT_FILENO));
  DebugSession session = session_printing_to(output);
  Console console(session, output);
  console.allows_scripts = true;
  open(console);
  catch_interrupts();
  obey_client(console, STDIN_FILENO, remote::kAnswersDescriptor,
              !options.is_batch && is_capable_terminal(STDOUT_FILENO),
              [&console](std::string_view line) { return execute(console, line); });
  is_interrupted = false;
  console.leave();
  return 0;
}

int run_console(const ConsoleOptions& options, const std::function<void(Console&)>& open) {
  if (has_trait(remote::trait::kRelayed)) return run_relayed_console(options, open);
  const std::vector<console::Script> commands = first_commands(options);
  console::Output output = users_output(options);
  DebugSession session = session_printing_to(output);
  Console console(session, output);
  console.allows_scripts = true;
  open(console);
  return obey_user(console, commands, options.is_batch);
}

}  // namespace

std::vector<std::vector<std::string>> first_commands(const ConsoleOptions& options) {
  std::vector<console::Script> scripts;
  std::ranges::transform(options.command_files, std::back_inserter(scripts), console::read_script);
  for (const std::string& command : options.commands) scripts.push_back({command});
  return scripts;
}

int attach(const TargetOptions& target, const ConsoleOptions& options) {
  const auto timeout = timeout_of(target);
  return run_console(options, [&](Console& console) { console.attach(target.target, timeout); });
}

int debug(const AgentOptions& agent, const ConsoleOptions& options, const std::vector<std::string>& command) {
  if (command.empty()) throw WrongUsage("debug needs a command, as in 'warpsight debug -- ./program'");
  ProgramSpec launch{command, agent_environment(agent)};
  // The program's own output must not break into the JSON, and it must not eat commands that come through a pipe.
  const Descriptor nothing = memory_file({});
  if (options.is_json) launch.streams[STDOUT_FILENO] = STDERR_FILENO;
  if (has_trait(remote::trait::kRelayed) || (!options.is_batch && isatty(STDIN_FILENO) == 0))
    launch.streams[STDIN_FILENO] = nothing.get();
  return run_console(options, [&](Console& console) { console.prepare(launch); });
}

int debug_remotely(const FarCommand& command, const ConsoleOptions& options) {
  const std::vector<console::Script> commands = first_commands(options);
  console::Output output = users_output(options);
  try {
    console::RemoteConsole console(command.host, with_traits(command.request, true), output, take_interrupt);
    return obey_user(console, commands, options.is_batch);
  } catch (const console::RemoteConsole::Ended& ended) {
    return exit_status_of(ended.wait_status);
  }
}

}  // namespace warpsight::cli
