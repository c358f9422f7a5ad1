#include "base/numbers.h"
#include "ui/dap/frames.h"
#include "ui/dap/memory_reference.h"
#include "ui/dap/variables.h"

namespace warpsight::dap {
namespace {

using Wanted = EditorBreakpoints::Wanted;

// "5" or ">=5" from the fifth hit on, ">5", "==5" for that one alone, and "%5" for every fifth.
void apply_hit_condition(Breakpoint& breakpoint, std::string_view text) {
  const std::size_t digits = std::min(text.find_first_of("0123456789"), text.size());
  const std::string_view sign = trimmed(text.substr(0, digits));
  const std::optional<std::uint32_t> number = parse_number<std::uint32_t>(text.substr(digits));
  const std::uint32_t count = number.value_or(0);
  constexpr std::array<std::string_view, 6> kSigns{"", ">=", ">", "=", "==", "%"};
  if (!number || (count == 0 && sign != ">") || std::ranges::count(kSigns, sign) == 0)
    fail("write the hit count as 5, >=5, >5, ==5 or %5");
  if (sign == "%") {
    breakpoint.stops_every = count;
  } else {
    breakpoint.hits_to_ignore = sign == ">" ? count : count - 1;
    breakpoint.is_temporary = sign.starts_with('=');
  }
}

struct Conditions : Fields {
  std::string condition{trimmed(get<std::string>("condition"))};
  std::string hits{trimmed(get<std::string>("hitCondition"))};
  std::string message = get<std::string>("logMessage");

  Wanted at(const Json& place, std::function<Breakpoint()> make, bool shows_source) const {
    return {Json{place, condition, hits, message},
            [*this, make = std::move(make)] {
              Breakpoint breakpoint = make();
              if (!condition.empty()) breakpoint.condition = expr::Expression::parse(condition);
              if (!message.empty()) breakpoint.log = LogMessage::from_braces(message);
              if (!hits.empty()) apply_hit_condition(breakpoint, hits);
              return breakpoint;
            },
            shows_source};
  }
};

Location at_instruction(std::uint64_t address) {
  if (address % kInstructionSize != 0) fail("{:#x} is inside an instruction", address);
  return {Location::Kind::kAddress, {}, address};
}

struct SourceBreakpoint : Conditions {
  std::uint32_t line = need<std::uint32_t>("line");
};

struct SetBreakpointsArguments : Fields {
  Fields source = need<Fields>("source");
  std::string path = source.get<std::string>("path");
  std::size_t reference = source.get<std::size_t>("sourceReference");
  std::vector<SourceBreakpoint> breakpoints = get<std::vector<SourceBreakpoint>>("breakpoints");
};

Location at_line(Adapter& adapter, const SetBreakpointsArguments& given, std::uint64_t line) {
  if (line == 0) fail("there is no line 0");
  if (given.reference != 0) {
    const Sources::Held& held = adapter.sources.held(given.reference);
    if (const auto* function = std::get_if<CodeAddress>(&held))
      return at_instruction(raw(*function) + ((line - 1) * kInstructionSize));
    return {Location::Kind::kLine, std::get<CompiledFile>(held).path, line};
  }
  if (given.path.empty()) fail("the source has neither a path nor a reference");
  CompiledFile opened{given.path, size_of_file(given.path)};
  if (const Json* data = given.source.find("adapterData"); data != nullptr && adapter.sources.is_editor_remote)
    opened.size = Fields(*data).maybe<std::uint64_t>("size");
  // It is asked for each row of a line table.
  auto accepts = [&paths = adapter.sources.editors, opened,
                  known = std::map<std::string, bool>()](const SourceFile& file) mutable {
    const auto [verdict, is_new] = known.try_emplace(file.path);
    if (is_new)
      verdict->second = paths.is_same({file.path, file.size != 0 ? std::optional(file.size) : std::nullopt}, opened);
    return verdict->second;
  };
  return {Location::Kind::kLine, file_name_of(given.path), line, std::move(accepts)};
}

Json set_breakpoints(Adapter& adapter, const SetBreakpointsArguments& given) {
  std::vector<Wanted> wanted;
  for (const SourceBreakpoint& one : given.breakpoints) {
    const std::uint64_t line = std::uint64_t{one.line} + 1 - adapter.client.first_line;
    wanted.push_back(one.at(line, [&, line] { return Breakpoint{at_line(adapter, given, line)}; }, false));
  }
  return adapter.breakpoints.replace(std::format("{}:{}", given.reference, given.reference != 0 ? "" : given.path),
                                     wanted);
}

struct FunctionBreakpoint : Conditions {
  std::string name = need<std::string>("name");

  Wanted wanted() const {
    return at(name, [this] { return Breakpoint{Location::parse(name, std::nullopt)}; }, true);
  }
};

struct InstructionBreakpoint : Conditions {
  std::string reference = need<std::string>("instructionReference");
  std::int64_t offset = get<std::int64_t>("offset");

  Wanted wanted() const {
    return at({reference, offset}, [this] { return Breakpoint{at_instruction(address_in(reference) + offset)}; }, true);
  }
};

template <typename Kind>
struct ListArguments : Fields {
  std::vector<Kind> breakpoints = need<std::vector<Kind>>("breakpoints");

  std::vector<Wanted> wanted() const {
    std::vector<Wanted> all;
    std::ranges::transform(breakpoints, std::back_inserter(all), &Kind::wanted);
    return all;
  }
};

Json set_function_breakpoints(Adapter& adapter, const ListArguments<FunctionBreakpoint>& given) {
  return adapter.breakpoints.replace(kFunctionList, given.wanted());
}

Json set_instruction_breakpoints(Adapter& adapter, const ListArguments<InstructionBreakpoint>& given) {
  return adapter.breakpoints.replace(kInstructionList, given.wanted());
}

struct DataBreakpointInfoArguments : Fields {
  std::string name = need<std::string>("name");
  std::optional<std::size_t> container = maybe<std::size_t>("variablesReference");
  std::optional<std::size_t> frame = maybe<std::size_t>("frameId");
};

Breakpoint watchpoint_for(Adapter& adapter, const DataBreakpointInfoArguments& given) {
  FrameRef frame = frame_numbered(adapter, given.frame);
  std::string text = given.name;
  if (given.container.value_or(0) != 0) {
    const Container container = adapter.stopped.containers.at(*given.container);
    frame = container.frame;
    FrameScope scope = scope_of(adapter.debugger, frame);
    text = child_named(adapter, container, scope, given.name).expression;
    if (text.empty()) fail("no expression names {}; watch a member of it", given.name);
  }
  const std::optional<Thread> thread = frame.thread ? adapter.debugger.debuggee().find(*frame.thread) : std::nullopt;
  if (!thread) fail("this frame is not one of a thread on the GPU");
  return adapter.debugger.watchpoint(expr::Expression::parse(text), *thread,
                                     shown_stack(adapter.debugger, *thread).at(frame.index));
}

Json data_breakpoint_info(Adapter& adapter, const DataBreakpointInfoArguments& given) {
  try {
    Breakpoint watchpoint = watchpoint_for(adapter, given);
    const std::string description = printable(watchpoint.location.text());
    return {{"dataId", std::to_string(adapter.stopped.watchpoints.add(std::move(watchpoint)))},
            {"description", description},
            {"accessTypes", Json::array({"write"})},
            {"canPersist", false}};
  } catch (const Failure& failure) {
    return {{"dataId", nullptr}, {"description", printable(failure.what())}};
  }
}

struct DataBreakpoint : Conditions {
  std::string id = need<std::string>("dataId");
  std::string access = get<std::string>("accessType");
};

struct SetDataBreakpointsArguments : Fields {
  std::vector<DataBreakpoint> breakpoints = need<std::vector<DataBreakpoint>>("breakpoints");
};

Json set_data_breakpoints(Adapter& adapter, const SetDataBreakpointsArguments& given) {
  std::vector<Wanted> wanted;
  for (const DataBreakpoint& one : given.breakpoints) {
    const auto make = [&adapter, &one] {
      if (!one.access.empty() && one.access != "write") fail("only writes can be watched");
      // An editor changes a condition by sending the same id again, at any later stop.
      std::optional<Breakpoint> known = adapter.breakpoints.watchpoint(one.id);
      if (!known) known = adapter.stopped.watchpoints.find(parse_number<std::size_t>(one.id).value_or(0));
      if (!known) fail("it belongs to an earlier stop; set it again");
      adapter.output.line(known->watch->coverage());
      return Breakpoint{.location = known->location, .watch = known->watch};
    };
    wanted.push_back(one.at(one.id, make, false));
  }
  return adapter.breakpoints.replace(kDataList, wanted);
}

struct FilterOption : Fields {
  std::string filter = need<std::string>("filterId");
  std::string kernel{trimmed(get<std::string>("condition"))};
};

struct SetExceptionBreakpointsArguments : Fields {
  std::vector<std::string> filters = need<std::vector<std::string>>("filters");
  std::vector<FilterOption> options = get<std::vector<FilterOption>>("filterOptions");
};

Wanted wanted_by_filter(const std::string& filter, const std::string& kernel) {
  return {Json::array({filter, kernel}), [=] {
            if (filter == "launch") return Breakpoint{{Location::Kind::kLaunch, kernel}};
            if (filter != "api-error") fail("there is no filter '{}'", filter);
            return Breakpoint{{Location::Kind::kApiError}};
          }};
}

Json set_exception_breakpoints(Adapter& adapter, const SetExceptionBreakpointsArguments& given) {
  std::vector<Wanted> wanted;
  wanted.reserve(given.filters.size() + given.options.size());
  for (const std::string& filter : given.filters) wanted.push_back(wanted_by_filter(filter, ""));
  for (const FilterOption& option : given.options) wanted.push_back(wanted_by_filter(option.filter, option.kernel));
  return adapter.breakpoints.replace(kFilterList, wanted);
}

constexpr std::array kBreakpointRequests{
    handle<set_breakpoints>("setBreakpoints", Needs::kLull),
    handle<set_function_breakpoints>("setFunctionBreakpoints", Needs::kLull),
    handle<set_instruction_breakpoints>("setInstructionBreakpoints", Needs::kLull),
    handle<data_breakpoint_info>("dataBreakpointInfo"),
    handle<set_data_breakpoints>("setDataBreakpoints", Needs::kLull),
    handle<set_exception_breakpoints>("setExceptionBreakpoints", Needs::kLull),
};

}  // namespace

std::span<const Handler> breakpoint_requests() { return kBreakpointRequests; }

}  // namespace warpsight::dap
