#include "ui/console/console.h"

namespace warpsight::console {
namespace {

void resume(Console& console, std::string_view arguments) {
  Debugger& debugger = console.debugger;
  std::uint32_t left = count_in(arguments, 1);
  if (!debugger.is_open()) console.start_program(false);
  if (!debugger.is_open()) return;
  Stop stop = debugger.resume();
  for (; left > 1 && stop.reason == Stop::Reason::kBreakpoint; left--) stop = debugger.resume();
  console.show_stop(stop);
}

void run(Console& console, std::string_view arguments) {
  if (!arguments.empty()) fail("the program's arguments come from the command line of 'warpsight debug'");
  if (console.can_launch()) console.start_program(true);
  if (console.debugger.is_open() || !console.can_launch()) resume(console, {});
}

void start(Console& console, std::string_view arguments) {
  console.debugger.add_breakpoint({.location = {Location::Kind::kLaunch}, .is_temporary = true});
  run(console, arguments);
}

template <Step How>
void step(Console& console, std::string_view arguments) {
  for (std::uint32_t left = count_in(arguments, 1); left > 0; left--) {
    const Stop stop = console.debugger.step(How);
    console.show_stop(stop);
    if (stop.reason != Stop::Reason::kStep) return;
    if (How != Step::kInstruction && How != Step::kInstructionOver) continue;
    const Thread thread = console.debugger.require_focus();
    console.output.line(
        std::format("pc {:#x}, +{:#x}", raw(thread.pc()), console.debugger.stack().front().source.offset),
        Output::Tone::kFaint);
  }
}

void until(Console& console, std::string_view arguments) {
  if (arguments.empty()) return step<Step::kOverLoops>(console, {});
  console.show_stop(console.debugger.run_to(location_in(console, arguments)));
}

constexpr std::array kRunningCommands{
    Command{"run", "r", "", "Start the program, or start it again", run},
    Command{"start", "", "", "The same, and stop in its first kernel", start},
    Command{"continue", "c cont fg", "[N]", "Let the GPU run until it stops, N times; Ctrl-C pauses it", resume, true},
    Command{"next", "n", "[N]", "Step to the next line, over calls", step<Step::kOver>, true},
    Command{"step", "s", "[N]", "Step to the next line, into calls", step<Step::kInto>, true},
    Command{"finish", "fin", "", "Run until the selected frame returns", step<Step::kOut>, true},
    Command{"stepi", "si", "[N]", "Step one instruction", step<Step::kInstruction>, true},
    Command{"nexti", "ni", "[N]", "Step one instruction, over calls", step<Step::kInstructionOver>, true},
    Command{"until", "u", "[PLACE]", "Run the thread to a place, or to the next line past a loop", until, true},
    Command{"advance", "", "PLACE", "Run the thread to a place", until},
    Command{"detach", "", "", "Let the program run on without the debugger",
            [](Console& console, std::string_view) {
              if (const std::string outcome = console.session.detach(); !outcome.empty()) console.output.line(outcome);
            }},
    Command{"kill", "k", "", "End the program",
            [](Console& console, std::string_view) { console.output.line(console.session.kill()); }},
    Command{"quit", "q exit", "", "Detach, or end a program that 'debug' started, and leave",
            [](Console& console, std::string_view) { console.is_done = true; }},
};

}  // namespace

std::span<const Command> running_commands() { return kRunningCommands; }

}  // namespace warpsight::console
