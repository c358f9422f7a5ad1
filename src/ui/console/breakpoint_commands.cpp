#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "core/debugger/views.h"
#include "core/expr/arithmetic.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

using Kind = Location::Kind;

// "PLACE if CONDITION"
std::pair<std::string_view, std::optional<expr::Expression>> split_condition(std::string_view text) {
  for (std::size_t at = 0; (at = text.find("if", at)) != std::string_view::npos; at++) {
    const std::string_view rest = text.substr(at + 2);
    if ((at == 0 || text[at - 1] == ' ') && (rest.empty() || rest.find_first_of(" (@") == 0))
      return {trimmed(text.substr(0, at)), expr::Expression::parse(trimmed(rest))};
  }
  return {text, std::nullopt};
}

std::string where_is(const Breakpoint& breakpoint) {
  if (!breakpoint.location.is_place()) return breakpoint.location.text();
  const std::vector<Site> sites = breakpoint.sites();
  if (sites.empty()) return breakpoint.location.text() + ", pending until its code is loaded";
  return place_of(sites.front().source) + (sites.size() > 1 ? " and " + counted(sites.size() - 1, "other place") : "");
}

void add(Console& console, Breakpoint breakpoint) {
  const std::string_view kind = breakpoint.log            ? "Log point"
                                : breakpoint.watch        ? "Watchpoint"
                                : breakpoint.is_temporary ? "Temporary breakpoint"
                                                          : "Breakpoint";
  const int number = console.debugger.add_breakpoint(std::move(breakpoint));
  console.output.line(std::format("{} {}: {}.", kind, number, where_is(console.debugger.breakpoints().at(number))));
  console.output.field("breakpoint", number);
}

template <bool IsTemporary>
void add_break(Console& console, std::string_view arguments) {
  auto [place, condition] = split_condition(arguments);
  if (place == "main")
    fail(
        "main is host code, and warpsight stops only the GPU: 'start' stops in the first kernel. For the host, run "
        "'gdb -p PID' or debugpy beside it");
  add(console, {.location = location_in(console, place.empty() ? "*$pc" : place),
                .condition = std::move(condition),
                .is_temporary = IsTemporary});
}

template <bool IsTemporary>
void add_catch(Console& console, std::string_view arguments) {
  auto [event, condition] = split_condition(arguments);
  const auto [word, kernel] = first_word(event);
  const std::string choice = choose(word, arguments, {"launch", "api-error", "nan"}, "event");
  if (choice != "launch" && (condition || !kernel.empty())) fail("'catch {}' takes nothing more", choice);
  const Kind kind = choice == "launch" ? Kind::kLaunch : choice == "nan" ? Kind::kNan : Kind::kApiError;
  add(console,
      {.location = {kind, std::string(kernel)}, .condition = std::move(condition), .is_temporary = IsTemporary});
}

void add_watch(Console& console, std::string_view arguments) {
  // Memory is always watched as a place, which is what gdb's flag asks for.
  if (const auto [flag, rest] = first_word(arguments); flag == "-l" || flag == "-location") arguments = rest;
  auto [text, condition] = split_condition(arguments);
  const expr::Expression expression = expr::Expression::parse(text);
  Debugger& debugger = console.debugger;
  Breakpoint watchpoint =
      debugger.watchpoint(expression, debugger.require_focus(), debugger.stack().at(debugger.selected_frame()));
  watchpoint.condition = std::move(condition);
  const std::string coverage = watchpoint.watch->coverage();
  add(console, std::move(watchpoint));
  console.output.line(coverage);
}

void add_log(Console& console, std::string_view arguments) {
  const auto [place, message] = first_word(arguments);
  if (message.empty()) throw expr::Mistake(arguments, arguments.size(), "a message is missing here, such as: i is {i}");
  add(console, {.location = location_in(console, place), .log = LogMessage::from_braces(message)});
}

void add_dprintf(Console& console, std::string_view arguments) {
  const std::size_t comma = arguments.find(',');
  if (comma == std::string_view::npos)
    throw expr::Mistake(arguments, arguments.size(), "a comma and a format are missing here");
  add(console, {.location = location_in(console, arguments.substr(0, comma)),
                .log = LogMessage::from_printf(trimmed(arguments.substr(comma + 1)))});
}

// "1 3-5"; all for nothing. Fails before anything is changed.
std::vector<int> numbers_in(Console& console, std::string_view arguments) {
  const auto all = std::views::keys(console.debugger.breakpoints().all());
  if (arguments.empty()) return {all.begin(), all.end()};
  std::set<int> numbers;
  for (const std::string_view word : split(arguments, " ,")) {
    const std::size_t dash = word.find('-');
    const auto first = static_cast<int>(count_in(word.substr(0, dash), 0));
    const auto last = dash != std::string_view::npos ? static_cast<int>(count_in(word.substr(dash + 1), 0)) : first;
    if (first == last) console.debugger.breakpoints().at(first);
    std::ranges::copy_if(all, std::inserter(numbers, numbers.end()),
                         [=](int number) { return number >= first && number <= last; });
  }
  return {numbers.begin(), numbers.end()};
}

void remove(Console& console, std::string_view arguments) {
  for (const int number : numbers_in(console, arguments)) console.debugger.breakpoints().remove(number);
}

void clear(Console& console, std::string_view arguments) {
  const std::string place = location_in(console, arguments).text();
  std::vector<int> numbers = numbers_in(console, {});
  std::erase_if(numbers,
                [&](int number) { return console.debugger.breakpoints().at(number).location.text() != place; });
  if (numbers.empty()) fail("no breakpoint was set at {}; 'delete NUMBER' removes any", place);
  for (const int number : numbers) console.debugger.breakpoints().remove(number);
}

template <bool IsEnabled>
void enable(Console& console, std::string_view arguments) {
  for (const int number : numbers_in(console, arguments))
    console.debugger.breakpoints().at(number).is_enabled = IsEnabled;
}

std::pair<Breakpoint&, std::string_view> breakpoint_and_rest(Console& console, std::string_view arguments) {
  const auto [number, rest] = first_word(arguments);
  if (number.empty()) fail("the number of a breakpoint is missing");
  return {console.debugger.breakpoints().at(static_cast<int>(count_in(number, 0))), rest};
}

void condition(Console& console, std::string_view arguments) {
  const auto [breakpoint, text] = breakpoint_and_rest(console, arguments);
  if (breakpoint.location.is_on_host()) fail("{} has no GPU thread to test a condition in", breakpoint.location.text());
  breakpoint.condition = text.empty() ? std::nullopt : std::optional(expr::Expression::parse(text));
}

void ignore(Console& console, std::string_view arguments) {
  const auto [breakpoint, count] = breakpoint_and_rest(console, arguments);
  breakpoint.hits_to_ignore = count_in(count, 0);
  console.output.line(std::format("It lets the next {} pass.", counted(breakpoint.hits_to_ignore, "warp")));
}

constexpr std::array kBreakpointCommands{
    Command{"break", "b br", "[PLACE] [if CONDITION]", "Stop at FILE:LINE, LINE, FUNCTION or *ADDRESS",
            add_break<false>},
    Command{"tbreak", "tb", "[PLACE] [if CONDITION]", "The same, once", add_break<true>},
    Command{"catch", "", "launch [KERNEL] [if CONDITION] | api-error | nan",
            "Stop when a kernel starts, when a CUDA call fails, or after a kernel has made a NaN", add_catch<false>},
    Command{"tcatch", "", "launch [KERNEL] [if CONDITION] | api-error | nan", "The same, once", add_catch<true>},
    Command{"watch", "wa", "EXPRESSION [if CONDITION]", "Stop when a value changes, in the thread that wrote it",
            add_watch},
    Command{"log", "", "PLACE TEXT", "Print the text, with each {EXPRESSION} in it, for every thread that comes by",
            add_log},
    Command{"dprintf", "", "PLACE,\"FORMAT\",EXPRESSION...", "The same, in gdb's form", add_dprintf},
    Command{"condition", "", "NUMBER [CONDITION]", "Set or remove a breakpoint's condition", condition},
    Command{"ignore", "", "NUMBER COUNT", "Let that many warps pass a breakpoint", ignore},
    Command{"delete", "d", "[NUMBER...]", "Remove breakpoints, or all of them", remove},
    Command{"clear", "", "PLACE", "Remove the breakpoints that were set at a place", clear},
    Command{"disable", "dis", "[NUMBER...]", "Switch breakpoints off", enable<false>},
    Command{"enable", "", "[NUMBER...]", "Switch them on again", enable<true>},
};

}  // namespace

std::span<const Command> breakpoint_commands() { return kBreakpointCommands; }

Location location_in(Console& console, std::string_view text) {
  text = trimmed(text);
  if (!text.starts_with('*'))
    return Location::parse(text, console.cursor.file ? console.cursor.file->file : std::nullopt);
  FrameScope scope = console.debugger.scope();
  const std::uint64_t address = load_word(
      converted(evaluate(expr::Expression::parse(text.substr(1)), scope), builtin_type("unsigned long"), scope), scope);
  if (address % kInstructionSize != 0)
    fail("{:#x} is inside an instruction: each has {} bytes", address, kInstructionSize);
  return {Kind::kAddress, {}, address};
}

void show_breakpoints(Console& console) {
  Table table{{"number", "kind", "enabled", "hits", "ignore", "places", "condition", "where"}, {}};
  for (const auto& [number, breakpoint] : console.debugger.breakpoints().all()) {
    table.rows.push_back({static_cast<std::uint64_t>(number),
                          std::string(breakpoint.log            ? "log"
                                      : breakpoint.watch        ? "watch"
                                      : breakpoint.is_temporary ? "once"
                                                                : "stop"),
                          breakpoint.is_enabled, breakpoint.hits, breakpoint.hits_to_ignore, breakpoint.sites().size(),
                          breakpoint.condition ? breakpoint.condition->text : Cell(), where_is(breakpoint)});
  }
  console.output.table(table);
}

}  // namespace warpsight::console
