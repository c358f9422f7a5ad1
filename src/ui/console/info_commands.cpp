#include <strings.h>

#include <algorithm>

#include "base/text.h"
#include "core/debugger/views.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

void show_variables(Console& console, bool wants_arguments) {
  console.debugger.require_focus();
  FrameScope scope = console.debugger.scope();
  Json values = Json::array();
  for (const FrameScope::Named& variable : wants_arguments ? scope.arguments() : scope.locals()) {
    const std::string text = scope.text_of(variable, {0, console.most_elements});
    console.output.line(std::format("{} = {}", variable.name, text));
    values.push_back({{"name", variable.name},
                      {"type", variable.value ? Json(variable.value->type->name) : Json()},
                      {"value", text}});
  }
  if (std::string why = scope.why_locals_are_missing(); values.empty()) {
    if (!why.empty()) why.front() = static_cast<char>(std::toupper(why.front()));
    console.output.line(why.empty() ? "There are none." : why + ".");
  }
  console.output.field("variables", std::move(values));
}

void show_registers(Console& console, std::string_view names) {
  Table table = registers_of_focus(console.debugger);
  const std::vector<std::string_view> wanted = split(names, " $,");
  const auto is_named = [](const std::vector<Cell>& row, std::string_view name) {
    return strcasecmp(text_of(row.front()).c_str(), std::string(name).c_str()) == 0;
  };
  for (const std::string_view name : wanted) {
    if (std::ranges::none_of(table.rows, [&](const auto& row) { return is_named(row, name); }))
      throw expr::Mistake(names, name.data() - names.data(), "this thread has no such register");
  }
  std::erase_if(table.rows, [&](const auto& row) {
    return !wanted.empty() && std::ranges::none_of(wanted, [&](std::string_view name) { return is_named(row, name); });
  });
  console.output.table(table);
}

void info(Console& console, std::string_view all) {
  std::string_view arguments = all;
  if (arguments.ends_with("--json")) {
    console.output.use_json_once();
    arguments = trimmed(arguments.substr(0, arguments.rfind("--json")));
  }
  if (first_word(arguments).first == "cuda") arguments = first_word(arguments).second;
  const auto [word, rest] = first_word(arguments);
  const std::string page = word == "b"               ? "breakpoints"
                           : word == "kernels"       ? "grids"
                           : word == "all-registers" ? "registers"
                                                     : choose(word, all, info_pages(), "page");
  if (page == "breakpoints") return show_breakpoints(console);
  if (page == "locals" || page == "args") return show_variables(console, page == "args");
  if (page == "registers") return show_registers(console, rest);
  if (page == "line") return show_line(console, rest);
  if (page == "frame") return console.show_frame(true);
  Table table = std::ranges::find(views(), page, &View::name)->make(console.debugger);
  table.filter(rest);
  console.output.table(table);
}

void describe(Console& console, const Command& command) {
  console.output.line(std::format("{} {}", command.name, command.arguments), Output::Tone::kStrong);
  console.output.line(
      std::format("  {}.{}", command.help, command.aliases.empty() ? "" : std::format(" Also: {}.", command.aliases)));
  if (command.name == "info") {
    console.output.line("  breakpoints, locals, args, registers [NAME...], frame, line [PLACE], and these tables:");
    for (const View& view : views()) console.output.line(std::format("  {:12} {}", view.name, view.description));
  }
  if (command.name == "set") show(console, {});
}

void help(Console& console, std::string_view arguments) {
  if (!arguments.empty()) return describe(console, command_named(first_word(arguments).first, arguments));
  for (const Command* command : all_commands())
    console.output.line(std::format("{:12} {}", command->name, command->help));
  console.output.line("'help COMMAND' shows its arguments and short forms.");
}

constexpr std::array kInfoCommands{
    Command{"info", "i", "[cuda] PAGE [COLUMN VALUE]... [--json]", "Show variables, breakpoints or a CUDA Info page",
            info},
    Command{"set", "", "[var] VARIABLE = EXPRESSION | SETTING VALUE", "Assign, or change a setting", set},
    Command{"show", "", "[SETTING]", "Show the settings", show},
    Command{"echo", "", "TEXT", "Print the text",
            [](Console& console, std::string_view text) {
              console.output.line(text.substr(0, text.size() - (text.ends_with("\\n") ? 2 : 0)));
            }},
    Command{"help", "h", "[COMMAND]", "List the commands, or explain one", help},
};

}  // namespace

std::span<const Command> info_commands() { return kInfoCommands; }

std::vector<std::string> info_pages() {
  std::vector<std::string> pages{"breakpoints", "locals", "args", "registers", "frame", "line"};
  for (const View& view : views()) pages.emplace_back(view.name);
  return pages;
}

}  // namespace warpsight::console
