#include <algorithm>

#include "base/text.h"
#include "core/debugger/host_side.h"
#include "core/debugger/views.h"
#include "core/expr/arithmetic.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

using expr::Expression;

// "/4xw EXPRESSION"
struct Format {
  std::optional<std::uint32_t> count;
  char letter = 0;
  std::uint32_t size = 0;
  std::string_view rest;
};

Format format_in(std::string_view arguments, bool is_for_memory) {
  if (!arguments.starts_with('/')) return {{}, 0, 0, arguments};
  const auto [word, rest] = first_word(arguments);
  const std::size_t digits = std::min(word.find_first_not_of("0123456789", 1), word.size());
  Format format{is_for_memory && digits > 1 ? std::optional(count_in(word.substr(1, digits - 1), 1)) : std::nullopt, 0,
                0, rest};
  for (std::size_t at = is_for_memory ? digits : 1; at < word.size(); at++) {
    if (const std::size_t power = std::string_view("bhwg").find(word[at]);
        is_for_memory && power != std::string_view::npos) {
      format.size = 1U << power;
    } else if (expr::kFormatLetters.find(word[at]) != std::string_view::npos || (is_for_memory && word[at] == 'i')) {
      format.letter = word[at];
    } else {
      throw expr::Mistake(arguments, at,
                          std::format("this is not a format; there are {}{}", expr::kFormatLetters,
                                      is_for_memory ? "i, and the sizes bhwg" : ""));
    }
  }
  return format;
}

// Empty unless the value points into a tensor.
std::string tensor_behind(Console& console, const expr::Value& value, FrameScope& scope) try {
  const std::uint64_t address = value.type->is(Type::Kind::kPointer) ? load_word(value, scope) : 0;
  if (address >> 32 == 0) return {};
  const HostSide& host = console.debugger.host_side(console.debugger.focus());
  const HostState::Tensor* tensor = host.tensor_at(address);
  if (tensor == nullptr) return {};
  return std::format("It points {} {}.",
                     address == tensor->address ? "to" : counted(address - tensor->address, "byte") + " into",
                     host.describe(*tensor));
} catch (const expr::Unavailable&) {
  return {};
}

void print(Console& console, std::string_view arguments) {
  const Format style = format_in(arguments, false);
  const Expression expression = Expression::parse(style.rest.empty() ? "$" : style.rest);
  FrameScope scope = console.debugger.scope();
  std::vector<expr::Value>& history = console.debugger.kept().history;
  std::string text;
  std::string tensor;
  try {
    const expr::Value value = settled(evaluate(expression, scope), scope);
    text = format(value, scope, {style.letter, console.most_elements, true, console.is_pretty});
    if (style.letter == 0) tensor = tensor_behind(console, value, scope);
    if (!tensor.empty()) text = std::format("({}) {:#x}", value.type->name, load_word(value, scope));
    console.output.field("type", value.type->name);
    history.push_back(value);
  } catch (const expr::Unavailable& unavailable) {
    text = std::format("<{}>", unavailable.what());
    history.push_back({&builtin_type("void"), {}});
  }
  const std::string shown = std::format("${} = {}", history.size(), text);
  for (const std::string_view line : split(shown, "\n")) console.output.line(line);
  if (!tensor.empty()) console.output.line(tensor, Output::Tone::kFaint);
  console.output.field("value", text);
}

template <bool IsUnfolded>
void show_type(Console& console, std::string_view arguments) {
  FrameScope scope = console.debugger.scope();
  const std::optional<expr::TypeName> name = Expression::parse_type(arguments);
  const Type* type = name && !scope.find(name->base) ? resolve(*name, scope) : nullptr;
  if (type == nullptr) type = evaluate(Expression::parse(arguments), scope).type;
  const Type* inner = &type->plain();
  while (inner->target != nullptr) inner = &inner->target->plain();
  console.output.field("type", type->name);
  console.output.line("type = " + type->name);
  if (!IsUnfolded) return;
  for (const Type::Member& member : inner->members) {
    const std::string bits = member.bits != 0 ? std::format(" : {}", member.bits) : "";
    console.output.line(std::format("  +{:<4} {} {}{}", member.offset, member.type->name,
                                    member.is_base ? "(base class)" : member.name, bits));
  }
  for (const Type::Enumerator& enumerator : inner->enumerators)
    console.output.line(std::format("  {} = {}", enumerator.name, enumerator.value));
}

MemoryRange address_in(std::string_view text, FrameScope& scope) {
  const expr::Value value = decayed(referent(evaluate(Expression::parse(text), scope), scope));
  if (value.type->is(Type::Kind::kRecord) && value.memory() != nullptr)
    return {value.memory()->address, 4, value.memory()->space};
  if (!value.type->is(Type::Kind::kPointer))
    return {static_cast<std::uint64_t>(integer_of(value, scope)), 4, Space::kGeneric};
  const std::uint64_t size = value.type->plain().target->size;
  return {load_word(value, scope), std::has_single_bit(size) && size <= 8 ? static_cast<std::uint32_t>(size) : 4,
          value.type->plain().space};
}

void show_code(Console& console, std::span<const ListedCode> listing, bool with_source) {
  const std::optional<Thread> focus = console.debugger.focus();
  const Frame* last = nullptr;
  Json list = Json::array();
  for (const ListedCode& code : listing) {
    if (const Frame& source = code.source;
        with_source && source.line && (last == nullptr || last->line != source.line || last->file != source.file)) {
      console.output.place(source, [&] { return place_of(source); }, false);
    }
    last = &code.source;
    const bool is_here = focus && focus->pc() == code.address;
    const bool is_fault = focus && focus->warp->error_pc == code.address;
    console.output.line(std::format("{:2} {:#x} <+{:#06x}>  {}",
                                    is_fault  ? "*>"
                                    : is_here ? "=>"
                                              : "",
                                    raw(code.address), code.source.offset, code.text),
                        is_here || is_fault ? Output::Tone::kStrong : Output::Tone::kPlain);
    list.push_back(
        {{"address", std::format("{:#x}", raw(code.address))}, {"text", code.text}, {"line", code.source.line}});
  }
  console.output.field("instructions", std::move(list));
}

std::span<const ListedCode> code_from(Console& console, CodeAddress start, std::uint64_t count) {
  const std::span<const ListedCode> all = console.session.listings.around(console.debugger.debuggee(), start);
  const auto rest = all.subspan(std::min<std::size_t>((start - all.front().address) / kInstructionSize, all.size()));
  return rest.first(std::min(count, rest.size()));
}

void examine(Console& console, std::string_view arguments) {
  constexpr std::uint32_t kMostItems = 65536;
  const Format style = format_in(arguments, true);
  Console::Cursor& cursor = console.cursor;
  FrameScope scope = console.debugger.scope();
  if (style.count > kMostItems) fail("at most {} items can be shown at once", with_commas(kMostItems));
  if (!style.rest.empty()) cursor.memory = address_in(style.rest, scope);
  if (!cursor.memory) fail("an address is missing, as in 'x/8xw ptr'");
  if (!arguments.empty()) cursor.count = style.count.value_or(1);
  if (style.letter != 0) cursor.letter = style.letter;
  MemoryRange& range = *cursor.memory;
  if (cursor.letter == 'i') {
    show_code(console, code_from(console, CodeAddress{range.address}, cursor.count), false);
    range.address += cursor.count * kInstructionSize;
    return;
  }
  if (cursor.letter == 's')
    return console.output.line(format(expr::Value::of(builtin_type("char").pointer(range.space), range.address), scope,
                                      {0, console.most_elements}));
  if (style.size != 0 || style.letter == 'c' || style.letter == 'a')
    range.size = style.size != 0 ? style.size : style.letter == 'c' ? 1 : 8;
  const Type& type = builtin_type(std::format("int{}_t", 8 * range.size));
  const std::uint64_t in_a_row = range.size == 8 ? 2 : range.size == 4 ? 4 : 8;
  for (std::uint64_t done = 0; done < cursor.count && !console.session.is_interrupted();) {
    std::string text = std::format("{:#x}:", range.address);
    for (const std::uint64_t end = std::min(done + in_a_row, cursor.count); done < end;
         done++, range.address += range.size)
      text += "  " + format(expr::Value::at(type, range.space, range.address), scope,
                            {cursor.letter == 'x' ? 'z' : cursor.letter});
    console.output.line(text);
  }
}

void disassemble(Console& console, std::string_view arguments) {
  const bool is_bare = first_word(arguments).first == "/r";
  if (arguments.starts_with('/')) arguments = first_word(arguments).second;
  Debuggee& debuggee = console.debugger.debuggee();
  FrameScope scope = console.debugger.scope();
  const std::vector<std::string_view> bounds = split_at_commas(arguments.empty() ? "$pc" : arguments);
  if (bounds.size() == 2) {
    const std::uint64_t start = address_in(bounds[0], scope).address;
    const std::uint64_t end = address_in(bounds[1], scope).address + (bounds[1].starts_with('+') ? start : 0);
    return show_code(console, code_from(console, CodeAddress{start}, (std::max(end, start) - start) / kInstructionSize),
                     !is_bare);
  }
  for (const Module& module : debuggee.code().modules()) {
    ModuleSymbols* symbols = arguments.empty() ? nullptr : debuggee.code().symbols_of(module);
    const auto sites = symbols != nullptr
                           ? find_sites(*symbols, module.device, {Location::Kind::kFunction, std::string(arguments)})
                           : std::vector<Site>();
    if (!sites.empty())
      return show_code(console, console.session.listings.around(debuggee, sites.front().code.address), !is_bare);
  }
  show_code(console, console.session.listings.around(debuggee, CodeAddress{address_in(bounds[0], scope).address}),
            !is_bare);
}

void warp_watch(Console& console, std::string_view arguments) {
  const Format style = format_in(arguments, false);
  std::vector<Expression> expressions;
  std::ranges::transform(split_at_commas(style.rest), std::back_inserter(expressions), &Expression::parse);
  console.output.table(watch_warp(console.debugger, expressions, style.letter));
}

void display(Console& console, std::string_view arguments) {
  const Format style = format_in(arguments, false);
  if (!style.rest.empty())
    console.displays.emplace(console.displays.empty() ? 1 : console.displays.rbegin()->first + 1,
                             std::pair(Expression::parse(style.rest), style.letter));
  if (console.debugger.is_open()) show_displays(console);
}

void undisplay(Console& console, std::string_view arguments) {
  if (arguments.empty()) return console.displays.clear();
  if (console.displays.erase(static_cast<int>(count_in(arguments, 0))) == 0) fail("there is no display {}", arguments);
}

constexpr std::array kValueCommands{
    Command{"print", "p inspect call", "[/FORMAT] EXPRESSION", "Show a value, or assign to it", print},
    Command{"x", "", "[/COUNT FORMAT SIZE] ADDRESS", "Show memory", examine, true},
    Command{"warpwatch", "ww", "[/FORMAT] EXPRESSION, ...", "Show expressions in every lane of the focused warp",
            warp_watch},
    Command{"display", "", "[/FORMAT] [EXPRESSION]", "Show an expression at every stop", display},
    Command{"undisplay", "", "[NUMBER]", "No longer show it", undisplay},
    Command{"whatis", "", "EXPRESSION", "Show its type", show_type<false>},
    Command{"ptype", "", "EXPRESSION | TYPE", "The same, with the members", show_type<true>},
    Command{"disassemble", "disas", "[/r] [FUNCTION | ADDRESS | START,END | START,+LENGTH]",
            "Show machine code with its source; /r leaves that out", disassemble},
};

}  // namespace

std::span<const Command> value_commands() { return kValueCommands; }

void show_displays(Console& console) {
  for (const auto& [number, shown] : console.displays) {
    FrameScope scope = console.debugger.scope();
    console.output.line(
        std::format("{}: {} = {}", number, shown.first.text, text_or_problem(shown.first, scope, shown.second)));
  }
}

}  // namespace warpsight::console
