#include "ui/dap/frames.h"

namespace warpsight::dap {
namespace {

struct MoveArguments : Fields {
  std::int32_t thread = need<std::int32_t>("threadId");
  bool is_by_instruction = get<std::string>("granularity") == "instruction";
};

Json resume(Adapter& adapter, const Fields&) {
  if (adapter.debugger.is_open()) adapter.debugger.require_movable();
  adapter.after_response([&adapter] { adapter.start_continuing(); });
  return {{"allThreadsContinued", true}};
}

// A step in a group makes its first thread the focus. Code without lines is shown as instructions, and stepped so.
template <Step ByLine, Step ByInstruction>
Json step(Adapter& adapter, const MoveArguments& given) {
  Debugger& debugger = adapter.debugger;
  debugger.require_movable();
  const std::optional<Thread> thread = thread_numbered(adapter, given.thread);
  select(debugger, {thread.value_or(debugger.require_focus()).id()});
  const Step how = given.is_by_instruction || !debugger.stack().front().source.line ? ByInstruction : ByLine;
  adapter.step_after_response([&debugger, how] { return debugger.step(how); });
  return {};
}

Json pause(Adapter& adapter, const Fields&) {
  if (adapter.is_running()) adapter.interrupt();
  return {};
}

constexpr std::array kRunningRequests{
    handle<resume>("continue"),
    handle<step<Step::kOver, Step::kInstructionOver>>("next"),
    handle<step<Step::kInto, Step::kInstruction>>("stepIn"),
    handle<step<Step::kOut, Step::kOut>>("stepOut"),
    handle<pause>("pause", Needs::kNothing),
};

}  // namespace

std::span<const Handler> running_requests() { return kRunningRequests; }

}  // namespace warpsight::dap
