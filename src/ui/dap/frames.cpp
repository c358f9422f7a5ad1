#include "ui/dap/frames.h"

#include "core/analysis/groups.h"
#include "core/debugger/views.h"
#include "core/render/stack_text.h"

namespace warpsight::dap {
namespace {

constexpr std::size_t kMostGroups = 500;

std::string name_of(const Kernel& kernel, const Group& group) {
  const Frame* frame = own_frame(group.frames);
  return std::format("{}: {} in {}{}{}", display_name(kernel.full_name, false), counted(group.threads, "thread"),
                     frame != nullptr ? place_of(*frame) : "unknown code",
                     group.waiting_at ? ", at a block barrier (inferred)" : "",
                     group.callers_sampled ? " (callers sampled)" : "");
}

bool is_focus(Debugger& debugger, const ThreadId& id) {
  const std::optional<Thread> focus = debugger.focus();
  return focus && focus->id() == id;
}

Thread living_thread(Debugger& debugger, const ThreadId& id) {
  const std::optional<Thread> thread = debugger.debuggee().find(id);
  if (!thread) fail("{} is no longer on the GPU", text_of(id));
  return *thread;
}

}  // namespace

const std::vector<ThreadGroup>& groups_of(Adapter& adapter) {
  std::optional<std::vector<ThreadGroup>>& known = adapter.stopped.groups;
  if (known) return *known;
  if (!adapter.debugger.is_open()) return known.emplace();
  Debuggee& debuggee = adapter.debugger.debuggee();
  std::vector<ThreadGroup> groups;
  for (const Kernel& kernel :
       group_threads(Census(debuggee.target(), debuggee.code(), CallerDetail::kSampledIfMany), debuggee.code())) {
    for (const Group& group : kernel.groups)
      groups.push_back({{DeviceId{kernel.device}, GridId{kernel.grid_id}, group.block_idx, group.thread_idx},
                        printable(name_of(kernel, group))});
  }
  if (groups.size() > kMostGroups) {
    adapter.output.line(std::format("{} of {} are shown as threads; 'info threads' has all.", kMostGroups,
                                    counted(groups.size(), "group")));
    groups.resize(kMostGroups);
  }
  return known.emplace(std::move(groups));
}

std::optional<Thread> thread_numbered(Adapter& adapter, std::int32_t id) {
  if (id == kFocusedThread) return adapter.debugger.is_open() ? adapter.debugger.focus() : std::nullopt;
  const std::vector<ThreadGroup>& groups = groups_of(adapter);
  if (id < kFocusedThread || id - kFocusedThread > std::ssize(groups)) fail("there is no thread {}", id);
  return living_thread(adapter.debugger, groups[id - kFocusedThread - 1].first);
}

std::vector<StackFrame> shown_stack(Debugger& debugger, const Thread& thread) {
  return is_focus(debugger, thread.id()) ? debugger.stack() : debugger.debuggee().stack(thread);
}

FrameRef frame_numbered(Adapter& adapter, std::optional<std::size_t> id) {
  if (id) return adapter.stopped.frames.at(*id);
  Debugger& debugger = adapter.debugger;
  const std::optional<Thread> focus = debugger.focus();
  if (!focus) return {};
  const StackFrame frame = debugger.stack().at(debugger.selected_frame());
  return {focus->id(), debugger.selected_frame(), frame.physical, frame.inlined};
}

FrameScope scope_of(Debugger& debugger, const FrameRef& frame) {
  return {debugger.debuggee(), debugger.kept(),
          frame.thread ? std::optional(living_thread(debugger, *frame.thread)) : std::nullopt, frame.physical,
          frame.inlined};
}

void select(Debugger& debugger, const FrameRef& frame) {
  if (!frame.thread) return;
  if (!is_focus(debugger, *frame.thread)) debugger.set_focus(living_thread(debugger, *frame.thread));
  debugger.select_frame(frame.index);
}

}  // namespace warpsight::dap
