#include "agent/protocol/environment.h"
#include "client/launch/agent_environment.h"
#include "client/target/open_target.h"
#include "ui/dap/adapter.h"
#include "ui/dap/configuration.h"

namespace warpsight::dap {
namespace {

using Phase = Adapter::Phase;

struct InitializeArguments : Fields {
  std::string path_format = get<std::string>("pathFormat", "path");
  bool lines_start_at_1 = get("linesStartAt1", true);
  bool columns_start_at_1 = get("columnsStartAt1", true);
  bool shows_progress = get<bool>("supportsProgressReporting");
  bool takes_invalidation = get<bool>("supportsInvalidatedEvent");
};

Json initialize(Adapter& adapter, const InitializeArguments& given) {
  if (adapter.phase != Phase::kNew) fail("'initialize' can come only once");
  if (given.path_format != "path") fail("'pathFormat' must be 'path'");
  adapter.client = {adapter.request(), given.lines_start_at_1, given.columns_start_at_1, given.shows_progress,
                    given.takes_invalidation};
  adapter.phase = Phase::kInitialized;
  Json capabilities{
      {"exceptionBreakpointFilters",
       {{{"filter", "launch"},
         {"label", "Kernel launches"},
         {"description", "Stop once in each launch"},
         {"supportsCondition", true},
         {"conditionDescription", "The name of a kernel"}},
        {{"filter", "api-error"}, {"label", "Failing CUDA calls"}, {"description", "Stop when a CUDA call fails"}}}},
      {"completionTriggerCharacters", {".", " "}},
      {"supportTerminateDebuggee", true}};
  for (const char* feature : {"CancelRequest",
                              "ClipboardContext",
                              "CompletionsRequest",
                              "ConditionalBreakpoints",
                              "ConfigurationDoneRequest",
                              "DataBreakpoints",
                              "DelayedStackTraceLoading",
                              "DisassembleRequest",
                              "EvaluateForHovers",
                              "ExceptionFilterOptions",
                              "ExceptionInfoRequest",
                              "FunctionBreakpoints",
                              "HitConditionalBreakpoints",
                              "InstructionBreakpoints",
                              "LogPoints",
                              "ModulesRequest",
                              "ReadMemoryRequest",
                              "SetExpression",
                              "SetVariable",
                              "SteppingGranularity",
                              "ValueFormattingOptions",
                              "WriteMemoryRequest"})
    capabilities[std::string("supports") + feature] = true;
  return capabilities;
}

// What launch and attach do before they have a program.
void begin_session(Adapter& adapter, const Configuration& given) {
  if (adapter.phase != Phase::kInitialized) fail("this session has had its program; start another");
  if (!given.log_file.empty()) adapter.editor.start_log(given.log_file, adapter.request());
  std::vector<SourceFiles::Mapping> mappings = given.source_map;
  if (!given.is_editor_remote)
    mappings.insert(mappings.end(), adapter.options.source_maps.begin(), adapter.options.source_maps.end());
  adapter.sources.editors = {mappings, given.source_folders};
  adapter.sources.ours = {adapter.options.source_maps, {}};
  adapter.sources.is_editor_remote = given.is_editor_remote;
  adapter.output.sources() = SourceFiles(given.is_editor_remote ? adapter.options.source_maps : mappings);
  for (const std::string& name : given.ignored) adapter.output.line(std::format("'{}' is ignored.", name));
}

// A launch file for cuda-gdb may hold commands that only gdb has, and the session is of use without them.
void configure(Adapter& adapter, const Configuration& given) {
  std::vector<FirstCommand> commands = given.first_commands;
  if (given.breaks_on_launch) commands.push_back({"set cuda break_on_launch application"});
  if (given.on_api_error != "hide") commands.push_back({"set cuda api_failures " + given.on_api_error});
  for (const FirstCommand& command : commands) {
    try {
      if (is_running_command(command.text)) fail("the editor starts and moves the program");
      if (const std::string text = adapter.execute(command.text); !text.empty()) adapter.editor.print(text + "\n");
    } catch (const Failure& failure) {
      adapter.editor.print(std::format("'{}' was passed over:\n{}\n", printable(command.text), failure.what()),
                           command.may_fail ? "console" : "stderr");
    }
  }
  adapter.phase = Phase::kConfiguring;
  adapter.after_response([&adapter] { adapter.editor.event("initialized"); });
}

// Our own environment is the program's for a moment, so that its PATH finds it and its LD_PRELOAD is kept.
class BorrowedEnvironment {
 public:
  explicit BorrowedEnvironment(const EnvironmentChanges& changes) {
    for (const auto& [name, value] : changes) {
      const char* old = std::getenv(name.c_str());
      before_.try_emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
      change(name, value);
    }
  }
  BorrowedEnvironment(const BorrowedEnvironment&) = delete;
  BorrowedEnvironment& operator=(const BorrowedEnvironment&) = delete;
  ~BorrowedEnvironment() {
    for (const auto& [name, value] : before_) change(name, value);
  }

 private:
  static void change(const std::string& name, const std::optional<std::string>& value) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  std::map<std::string, std::optional<std::string>> before_;
};

Json launch(Adapter& adapter, const LaunchArguments& given) {
  begin_session(adapter, given);
  std::vector<ProgramOutput> outputs;
  for (const char* category : {"stdout", "stderr"}) outputs.emplace_back(category);
  {
    const BorrowedEnvironment borrowed(given.environment);
    const Descriptor nothing = memory_file({});
    ProgramSpec program{given.command,
                        agent_environment({.flags = {{"check", given.checks}}}),
                        given.folder,
                        {nothing.get(), outputs[0].program_end(), outputs[1].program_end()}};
    if (given.is_without_debugger) program.variables.emplace_back(protocol::kWaitForDebuggerVariable, "");
    adapter.session.start(program);
  }
  adapter.program_outputs = std::move(outputs);
  adapter.is_without_debugger = given.is_without_debugger;
  adapter.editor.event("process", {{"name", given.need<std::string>("program")},
                                   {"systemProcessId", adapter.session.pid()},
                                   {"startMethod", "launch"}});
  configure(adapter, given);
  if (given.stops_at_entry)
    adapter.debugger.add_breakpoint({.location = {Location::Kind::kLaunch}, .is_temporary = true});
  return {};
}

Json attach(Adapter& adapter, const AttachArguments& given) {
  begin_session(adapter, given);
  const std::optional<pid_t> pid = pid_in(given.target);
  adapter.begin_progress((pid ? "Attaching to process " : "Opening ") + given.target, false);
  if (pid && given.injects) inject_installed_agent(*pid, adapter.options.timeout);
  adapter.console.show_attach(given.target, adapter.session.attach(given.target, adapter.options.timeout));
  adapter.stopped.stop.reason = adapter.debugger.faults().empty() ? Stop::Reason::kPause : Stop::Reason::kFault;
  adapter.stops_on_attach = given.stops;
  if (pid)
    adapter.editor.event("process", {{"name", adapter.debugger.debuggee().target().process().command},
                                     {"systemProcessId", *pid},
                                     {"startMethod", "attach"}});
  configure(adapter, given);
  return {};
}

Json configuration_done(Adapter& adapter, const Fields&) {
  if (adapter.phase == Phase::kEnded) return {};
  if (adapter.phase != Phase::kConfiguring) fail("'configurationDone' comes once, after 'launch' or 'attach'");
  Debugger& debugger = adapter.debugger;
  const bool stops = debugger.is_open() && (!debugger.debuggee().is_live() || !debugger.faults().empty() ||
                                            adapter.stops_on_attach.value_or(debugger.focus().has_value()));
  adapter.after_response(
      [&adapter, stops] { stops ? adapter.announce_stop(adapter.stopped.stop) : adapter.start_continuing(); });
  return {};
}

struct DisconnectArguments : Fields {
  std::optional<bool> kills = maybe<bool>("terminateDebuggee");
};

Json disconnect(Adapter& adapter, const DisconnectArguments& given) {
  adapter.leave(given.kills);
  adapter.phase = Phase::kDone;
  return {};
}

struct CancelArguments : Fields {
  std::optional<std::int32_t> request = maybe<std::int32_t>("requestId");
  std::optional<std::string> progress = maybe<std::string>("progressId");
};

Json cancel(Adapter& adapter, const CancelArguments& given) {
  adapter.cancel(given.request, given.progress);
  return {};
}

constexpr std::array kSessionRequests{
    handle<initialize>("initialize", Needs::kNothing),
    handle<launch>("launch", Needs::kLull),
    handle<attach>("attach", Needs::kLull),
    handle<configuration_done>("configurationDone", Needs::kLull),
    handle<disconnect>("disconnect", Needs::kInterrupt),
    handle<cancel>("cancel", Needs::kNothing),
};

}  // namespace

std::span<const Handler> session_requests() { return kSessionRequests; }

}  // namespace warpsight::dap
