#pragma once

// The driver calls back one tool, and both a profiler (CUPTI, as under torch.profiler) and the driver's debugger
// library keep that place for life. So a program that was profiled could never be attached to, nor the reverse, and a
// context that is made while the place is taken does not wait at faults. The agent therefore subscribes for both, and
// gives the debugger its turn only while an engine is attached.
namespace warpsight::agent {

// Call it once the driver has started. A tool that has subscribed earlier is left alone, and keeps the place.
void share_tool_callbacks();

// False if such a tool has the place.
bool begin_debugger_callbacks();
void end_debugger_callbacks();

}  // namespace warpsight::agent
