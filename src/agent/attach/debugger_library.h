#pragma once

// libcudadebugger, which the driver loads into the program at the first attach. After a detach it hears of nothing
// more, but it keeps its record of the contexts, and clears that only at the next attach or at exit. If one of them has
// been destroyed by then, it crashes the program.
namespace warpsight::agent {

// Takes over its start, and the exit handlers that it registers from now on. `library` is its handle.
void guard_debugger_library(void* library);

void note_debugger_detached();

// Call it before a context is destroyed.
void clear_debuggers_contexts();

// The library's exit handlers would free what that context had, for the second time, so they are not to run.
void note_context_lost_to_debugger();

}  // namespace warpsight::agent
