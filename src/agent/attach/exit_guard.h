#pragma once

// At exit, the driver's debugger library destroys what its threads still use, so a program that exits during an attach
// would crash. This makes the exit wait for the engine, and for the report of a fault.
namespace warpsight::agent {

// Exit handlers run last-registered first, so call it again whenever the driver has registered its own.
void guard_exit();

// Takes over the exit handlers that the driver's debugger library registers from now on. `library` is its handle.
void guard_debugger_library(void* library);

// The library's handlers would free what that context had, for the second time, so they are not to run.
void note_context_lost_to_debugger();

// True for a moment after an exit has begun. A program that hangs in its exit can then be attached to again.
bool is_exiting();

}  // namespace warpsight::agent
