#pragma once

#include "ui/dap/adapter.h"

// From the editor's numbers to threads and frames.
namespace warpsight::dap {

const std::vector<ThreadGroup>& groups_of(Adapter& adapter);

// For a group, its first thread. Null while no thread is on the GPU.
std::optional<Thread> thread_numbered(Adapter& adapter, std::int32_t id);

std::vector<StackFrame> shown_stack(Debugger& debugger, const Thread& thread);

// Without a number, the focused thread's selected frame.
FrameRef frame_numbered(Adapter& adapter, std::optional<std::size_t> id);

FrameScope scope_of(Debugger& debugger, const FrameRef& frame);

// Makes it the focus and the selected frame.
void select(Debugger& debugger, const FrameRef& frame);

}  // namespace warpsight::dap
