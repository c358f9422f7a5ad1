#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "core/cubin/names.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

std::vector<std::string> place_names(CodeMap& code) {
  std::vector<std::string> names;
  for (const Module& module : code.modules()) {
    ModuleSymbols* symbols = module.is_drivers_own == 0 ? code.symbols_of(module) : nullptr;
    for (const Function& function :
         symbols != nullptr ? std::span(symbols->cubin().functions()) : std::span<const Function>()) {
      const Frame frame = symbols->frames_at(function, function.start).back();
      names.push_back(frame.function.value_or(""));
      if (frame.file) names.push_back(std::filesystem::path(*frame.file).filename().string() + ":");
    }
  }
  return names;
}

// Variables, or after a dot the members of what is before it.
std::vector<std::string> names_for(std::string_view word, FrameScope scope) {
  const std::size_t dot = word.rfind('.');
  if (dot == std::string_view::npos) return scope.visible_names();
  const Type* type = &referent(evaluate(expr::Expression::parse(word.substr(0, dot)), scope), scope).type->plain();
  if (type->kind == Type::Kind::kPointer) type = &type->target->plain();
  std::vector<std::string> names;
  names.reserve(type->members.size());
  for (const Type::Member& member : type->members) names.push_back(std::string(word.substr(0, dot + 1)) + member.name);
  return names;
}

}  // namespace

std::vector<std::string> Console::completions(std::string_view line) {
  const std::size_t start = line.find_last_of(kWordBreaks) + 1;
  const std::string_view before = trimmed(line.substr(0, start));
  std::vector<std::string> words;
  try {
    const std::string_view command = before.empty() ? "help" : command_named(split_command(before).first, before).name;
    if (command == "help") {
      words = commands_beginning(line.substr(line.find_last_of(kWordBreaks) + 1));
    } else if (command == "info") {
      words = info_pages();
    } else if (command == "cuda") {
      words = {"device", "kernel", "grid", "block", "thread", "sm", "warp", "lane"};
    } else if (command == "catch" || command == "tcatch") {
      words = {"launch", "api-error", "nan"};
    } else if (before == "set" || before == "show") {
      words = setting_names();
    } else if (std::ranges::count(split("break tbreak until advance list log dprintf clear disassemble", " "),
                                  command) > 0) {
      words = place_names(debugger.debuggee().code());
    } else {
      words = names_for(line.substr(start), debugger.scope());
    }
  } catch (const std::runtime_error&) {
    return {};
  }
  std::erase_if(words, [&](const std::string& word) { return !word.starts_with(line.substr(start)); });
  const std::set<std::string> sorted(words.begin(), words.end());
  return {sorted.begin(), sorted.end()};
}

}  // namespace warpsight::console
