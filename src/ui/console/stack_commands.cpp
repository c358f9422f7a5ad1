#include <algorithm>

#include "core/debugger/focus_choice.h"
#include "core/debugger/host_side.h"
#include "core/render/host_text.h"
#include "core/render/stack_text.h"
#include "core/render/text.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

constexpr std::uint32_t kListedLines = 10;

void backtrace(Console& console, std::string_view arguments) {
  const bool is_full = first_word(arguments).first == "full" || first_word(arguments).first == "-full";
  const std::vector<StackFrame> frames = console.debugger.stack();
  const std::size_t count =
      std::min<std::size_t>(frames.size(), count_in(is_full ? first_word(arguments).second : arguments, ~0U));
  Json list = Json::array();
  for (std::size_t index = 0; index < count && !console.session.is_interrupted(); index++) {
    const Frame& source = frames[index].source;
    console.output.line(std::format("#{:<2} {}", index, frame_line(console, frames[index], index)));
    list.push_back({{"function", source.function},
                    {"file", source.file},
                    {"line", source.line},
                    {"inlined", source.inlined},
                    {"pc", std::format("{:#x}", raw(frames[index].pc))}});
    if (!is_full) continue;
    FrameScope scope = console.debugger.scope_of(console.debugger.focus(), index);
    for (const FrameScope::Named& local : scope.locals())
      console.output.line(std::format("        {} = {}", local.name, scope.text_of(local, {0, console.most_elements})));
  }
  console.output.field("frames", std::move(list));
  if (count < frames.size()) return;
  const HostSide& host = console.debugger.host_side(console.debugger.focus());
  const std::optional<Origin>& origin = host.origin();
  if (!origin) return;
  Page page(console.output.has_colour());
  draw_origin(page, *origin, console.output.sources(), is_full);
  console.output.page(page.text());
  Json launch = Json::array();
  for (const HostFrame& one : origin->sites.front().frames)
    launch.push_back({{"function", one.function}, {"file", one.file}, {"line", one.line}});
  console.output.field("launch", {{"certain", origin->certain}, {"frames", launch}});
}

void frame(Console& console, std::string_view arguments) {
  console.debugger.select_frame(count_in(arguments, static_cast<std::uint32_t>(console.debugger.selected_frame())));
  console.show_frame(true);
}

template <bool IsUp>
void move_frame(Console& console, std::string_view arguments) {
  const std::size_t now = console.debugger.selected_frame();
  const std::size_t room = IsUp ? console.debugger.stack().size() - 1 - now : now;
  if (room == 0) fail("this is the {} frame", IsUp ? "outermost" : "innermost");
  const std::size_t steps = std::min<std::size_t>(count_in(arguments, 1), room);
  console.debugger.select_frame(IsUp ? now + steps : now - steps);
  console.show_frame(true);
}

void change_focus(Console& console, std::string_view arguments) {
  Debugger& debugger = console.debugger;
  const FocusChoice choice = FocusChoice::parse(arguments);
  if (!choice.is_empty()) debugger.set_focus(choice.find(debugger.debuggee(), debugger.focus()));
  console.forget_shown_thread();
  console.show_frame(true);
}

// The file of a location, which only loaded code can name in full.
Frame frame_at(Console& console, const Location& location) {
  CodeMap& code = console.debugger.debuggee().code();
  for (const Module& module : code.modules()) {
    ModuleSymbols* symbols = code.symbols_of(module);
    std::optional<Frame> found;
    if (symbols != nullptr && location.kind == Location::Kind::kLine) {
      LineTable::for_each_line(symbols->cubin().section(".debug_line"), [&](const SourceFile& file, std::uint32_t) {
        if (!found && is_file(file.path, location.name))
          found = Frame{.file = file.path,
                        .line = location.number,
                        .file_size = file.size != 0 ? std::optional(file.size) : std::nullopt};
      });
    } else if (const auto sites =
                   symbols != nullptr ? find_sites(*symbols, module.device, location) : std::vector<Site>();
               !sites.empty()) {
      found = sites.front().source;
    }
    if (found) return *found;
  }
  fail("no loaded code is at {}", location.text());
}

void list(Console& console, std::string_view arguments) {
  Console::Cursor& cursor = console.cursor;
  const std::size_t comma = arguments.find(',');
  const std::string_view place = arguments.substr(0, comma);
  if (!place.empty() && place != "-") {
    cursor.file = frame_at(console, location_in(console, place));
    cursor.line = comma != std::string_view::npos ? cursor.file->line.value_or(0) : 0;
  }
  if (!cursor.file || !cursor.file->file)
    fail("there is no source here: the code has no line information, or no thread is on the GPU");
  const auto back = [](std::uint32_t line, std::uint32_t by) { return line > by ? line - by : 1; };
  if (cursor.line == 0) cursor.line = back(cursor.file->line.value_or(1), kListedLines / 2);
  if (place == "-") cursor.line = back(cursor.line, 2 * kListedLines);
  const std::uint32_t last = count_in(comma != std::string_view::npos ? trimmed(arguments.substr(comma + 1)) : "",
                                      cursor.line + kListedLines - 1);
  console.output.source(*cursor.file, cursor.line, last);
  cursor.line = last + 1;
}

void report(Console& console, std::string_view) {
  Inspect& target = console.debugger.debuggee().target();
  std::shared_ptr<const HostState> host;
  std::vector<std::string> notes;
  try {
    host = target.host();
  } catch (const Failure& failure) {
    notes.push_back(std::format("There are no host stacks or launch sites: {}.", failure.what()));
  }
  Report all = ReportMaker(target, CallerDetail::kSampledIfMany).finish(host.get());
  all.notes.insert(all.notes.end(), notes.begin(), notes.end());
  all.faults = console.debugger.faults();
  console.output.report(all);
}

constexpr std::array kStackCommands{
    Command{"backtrace", "bt where", "[full] [N]", "Show the focused thread's stack; full adds the locals", backtrace},
    Command{"frame", "f", "[N]", "Select a frame", frame},
    Command{"up", "", "[N]", "Select the caller", move_frame<true>, true},
    Command{"down", "", "[N]", "Select the callee", move_frame<false>, true},
    Command{"cuda", "", "[device N] [kernel N] [grid N] [block X,Y,Z] [thread X,Y,Z] [sm N] [warp N] [lane N]",
            "Show or change the focus", change_focus},
    Command{"list", "l", "[PLACE[,LAST] | -]", "Show source lines", list, true},
    Command{"report", "", "", "Show where every thread is, as 'warpsight report' does", report},
};

}  // namespace

void show_line(Console& console, std::string_view place) {
  if (place.empty()) {
    const StackFrame frame = console.debugger.stack().at(console.debugger.selected_frame());
    return console.output.line(std::format("{:#x} is in {}.", raw(frame.pc), place_of(frame.source)));
  }
  const Location location = location_in(console, place);
  CodeMap& code = console.debugger.debuggee().code();
  std::size_t count = 0;
  for (const Module& module : code.modules()) {
    ModuleSymbols* symbols = code.symbols_of(module);
    for (const Site& site : symbols != nullptr ? find_sites(*symbols, module.device, location) : std::vector<Site>()) {
      console.output.line(std::format("{:#x} is in {}.", raw(site.code.address), place_of(site.source)));
      count++;
    }
  }
  if (count == 0) fail("no loaded code is at {}", location.text());
}

std::span<const Command> stack_commands() { return kStackCommands; }

}  // namespace warpsight::console
