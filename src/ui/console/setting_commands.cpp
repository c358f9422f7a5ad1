#include <algorithm>

#include "ui/console/console.h"

namespace warpsight::console {
namespace {

const std::vector<std::string>& move_names() {
  static const std::vector<std::string> names{"auto", "warp", "block", "all"};
  return names;
}

Moves moves_in(std::string_view word) {
  return static_cast<Moves>(std::ranges::find(move_names(), choose(word, word, move_names(), "choice")) -
                            move_names().begin());
}

// cuda-gdb has as settings what are breakpoints here.
void replace_catch(Console& console, Location::Kind kind, bool is_wanted, bool only_logs) {
  Breakpoints& breakpoints = console.debugger.breakpoints();
  std::vector<int> old;
  for (const auto& [number, breakpoint] : breakpoints.all()) {
    if (breakpoint.location.kind == kind && breakpoint.location.name.empty()) old.push_back(number);
  }
  for (const int number : old) breakpoints.remove(number);
  if (is_wanted)
    console.debugger.add_breakpoint(
        {.location = {kind}, .log = only_logs ? std::optional(LogMessage()) : std::nullopt});
}

void set_cuda(Console& console, std::string_view arguments) {
  const auto [name, value] = first_word(arguments);
  if (choose(name, arguments, {"break_on_launch", "api_failures"}, "setting") == "break_on_launch")
    return replace_catch(console, Location::Kind::kLaunch,
                         choose(value, arguments, {"none", "application", "all"}, "choice") != "none", false);
  const std::string choice = choose(value, arguments, {"hide", "ignore", "ignore_all", "stop", "stop_all"}, "choice");
  replace_catch(console, Location::Kind::kApiError, choice != "hide", choice.starts_with("ignore"));
}

}  // namespace

std::vector<std::string> setting_names() {
  return {"step-moves", "continue-moves", "step-into-libraries", "print", "cuda", "var"};
}

void set(Console& console, std::string_view arguments) {
  const auto [word, rest] = first_word(arguments);
  const bool is_variable = word == "var" || word == "variable";
  if (is_variable || arguments.find('=') != std::string_view::npos) {
    const expr::Expression assignment = expr::Expression::parse(is_variable ? rest : arguments);
    if (assignment.root.kind != expr::Node::Kind::kAssign)
      throw expr::Mistake(assignment.text, assignment.text.size(), "'= VALUE' is missing here");
    FrameScope scope = console.debugger.scope();
    evaluate(assignment, scope);
    return;
  }
  // Scripts for gdb begin with these, and we already behave as they ask.
  for (const std::string_view habit :
       {"pagination off", "confirm off", "breakpoint pending on", "width 0", "height 0"}) {
    if (arguments == habit) return;
  }
  Debugger::Settings& settings = console.debugger.settings();
  const std::string name = choose(word, arguments, setting_names(), "setting");
  if (name == "step-moves") settings.step_moves = moves_in(rest);
  if (name == "continue-moves") settings.continue_moves = moves_in(rest);
  if (name == "step-into-libraries")
    settings.steps_into_libraries = choose(rest, arguments, {"on", "off"}, "choice") == "on";
  if (name == "cuda") set_cuda(console, rest);
  if (name != "print") return;
  constexpr std::uint32_t kMostElements = 65536;
  if (choose(first_word(rest).first, arguments, {"elements", "pretty"}, "setting") == "pretty") {
    const std::string_view choice = first_word(rest).second;
    console.is_pretty = choice.empty() || choose(choice, arguments, {"on", "off"}, "choice") == "on";
    return;
  }
  const std::uint32_t count = first_word(rest).second == "unlimited" ? 0 : count_in(first_word(rest).second, 0);
  console.most_elements = count == 0 ? kMostElements : std::min(count, kMostElements);
}

void show(Console& console, std::string_view arguments) {
  const Debugger::Settings& settings = console.debugger.settings();
  Table table{{"setting", "value", "choices"}, {}};
  table.rows = {{"step-moves", move_names()[raw(settings.step_moves)], "auto, warp, block, all"},
                {"continue-moves", move_names()[raw(settings.continue_moves)], "warp, block, all"},
                {"step-into-libraries", std::string(settings.steps_into_libraries ? "on" : "off"), "on, off"},
                {"print elements", console.most_elements, "1 to 65536"},
                {"print pretty", std::string(console.is_pretty ? "on" : "off"), "on, off"}};
  std::erase_if(table.rows, [arguments](const auto& row) { return !text_of(row.front()).starts_with(arguments); });
  console.output.table(table);
}

}  // namespace warpsight::console
