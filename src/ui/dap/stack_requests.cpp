#include "base/text.h"
#include "core/debugger/views.h"
#include "core/render/fault_text.h"
#include "core/render/stack_text.h"
#include "core/render/text.h"
#include "ui/dap/frames.h"
#include "ui/dap/paging.h"

namespace warpsight::dap {
namespace {

Json threads(Adapter& adapter, const Fields&) {
  Json list = Json::array();
  const auto add = [&list](const std::string& name) {
    list.push_back({{"id", kFocusedThread + list.size()}, {"name", name}});
  };
  if (adapter.phase == Adapter::Phase::kStopped) {
    const std::optional<Thread> focus = thread_numbered(adapter, kFocusedThread);
    add(focus ? "Focus: " + text_of(focus->id()) : "No thread is on the GPU");
    for (const ThreadGroup& group : groups_of(adapter)) add(group.name);
  } else if (adapter.session.has_target()) {
    add("GPU");  // An editor needs a thread to pause.
  }
  return {{"threads", list}};
}

void show_at(const Adapter& adapter, Json& description, Json source, std::uint64_t line) {
  description.update({{"source", std::move(source)},
                      {"line", line - 1 + adapter.client.first_line},
                      {"column", adapter.client.first_column}});
}

Json describe_frame(Adapter& adapter, const Thread& thread, const StackFrame& frame, std::size_t index) {
  const Frame& source = frame.source;
  const std::string name = source.line ? display_name(source.full_name, false) : place_of(source);
  Json description{{"id", adapter.stopped.frames.add({thread.id(), index, frame.physical, frame.inlined})},
                   {"name", printable(name) + (source.inlined ? " (inlined)" : "")},
                   {"line", 0},
                   {"column", 0},
                   {"instructionPointerReference", std::format("{:#x}", raw(frame.pc))}};
  const CodeAddress instruction = frame.physical > 0 ? call_before(frame.pc) : frame.pc;
  if (std::optional<Json> file = adapter.sources.of(source)) {
    show_at(adapter, description, std::move(*file), source.line.value_or(1));
  } else if (const CodePlace place = adapter.debugger.debuggee().locate(thread, instruction)) {
    show_at(adapter, description,
            adapter.sources.machine_code(place.function->start, printable(source.function.value_or("code"))),
            ((instruction - place.function->start) / kInstructionSize) + 1);
  }
  set_if_known(description, "moduleId", source.module);
  if (source.library) description["presentationHint"] = "subtle";
  return description;
}

// The host's stack at the launch, under a label. It is a record, and so has no thread and no variables.
void add_launch_frames(Adapter& adapter, const Origin& origin, Json& list) {
  const auto add = [&](const std::string& name) -> Json& {
    list.push_back({{"id", adapter.stopped.frames.add({})}, {"name", printable(name)}, {"line", 0}, {"column", 0}});
    return list.back();
  };
  const LaunchSite& site = origin.sites.front();
  if (site.frames.empty()) return;
  add(std::format("{} {}", origin.certain ? "Kernel" : "Kernel probably",
                  site.graph ? "put in its graph by" : "launched by"))["presentationHint"] = "label";
  for (const HostFrame& frame : site.frames) {
    Json& description = add(frame.function.value_or(std::string(file_name_of(frame.module.value_or("unknown code")))));
    if (frame.library) description["presentationHint"] = "subtle";
    Frame place;
    place.file = frame.file;
    place.line = frame.line;
    place.file_size = frame.file_size;
    if (std::optional<Json> file = adapter.sources.of(place))
      show_at(adapter, description, std::move(*file), frame.line.value_or(1));
  }
}

struct StackTraceArguments : Fields {
  std::int32_t thread = need<std::int32_t>("threadId");
  Paging paging{get<std::uint64_t>("startFrame"), get<std::uint64_t>("levels")};
};

Json stack_trace(Adapter& adapter, const StackTraceArguments& given) {
  const std::optional<Thread> thread = thread_numbered(adapter, given.thread);
  Json list = Json::array();
  if (!thread) return {{"stackFrames", list}, {"totalFrames", 0}};
  const std::vector<StackFrame> frames = shown_stack(adapter.debugger, *thread);
  Json launch = Json::array();
  if (const std::optional<Origin>& origin = adapter.debugger.host_side(thread).origin())
    add_launch_frames(adapter, *origin, launch);
  const std::size_t total = frames.size() + launch.size();
  for (const std::uint64_t index : given.paging.of(total)) {
    list.push_back(index < frames.size() ? describe_frame(adapter, *thread, frames[index], index)
                                         : launch[index - frames.size()]);
  }
  return {{"stackFrames", list}, {"totalFrames", total}};
}

Json exception_info(Adapter& adapter, const Fields&) {
  const Stop& stop = adapter.stopped.stop;
  if (stop.is_on_host())
    return {{"exceptionId", stop.reason == Stop::Reason::kFinding ? "finding" : "api-error"},
            {"description", stop.notes.front()},
            {"breakMode", "always"}};
  if (stop.reason != Stop::Reason::kFault) fail("the GPU has not stopped for a fault or a failing call");
  Report report;
  report.faults = adapter.debugger.faults();
  const Fault& first = report.faults.front();
  return {{"exceptionId", first.kind},
          {"description", printable(std::format("{}: {}.", fault_summary(first), first.reason))},
          {"breakMode", "always"},
          {"details",
           {{"message", first.reason},
            {"typeName", first.kind},
            {"stackTrace", report_text(report, adapter.output.sources(), {})}}}};
}

constexpr std::array kStackRequests{
    handle<threads>("threads", Needs::kNothing),
    handle<stack_trace>("stackTrace"),
    handle<exception_info>("exceptionInfo"),
};

}  // namespace

std::span<const Handler> stack_requests() { return kStackRequests; }

}  // namespace warpsight::dap
