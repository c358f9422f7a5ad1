#pragma once

// At exit, the driver's debugger library destroys what its threads still use, so a program that exits during an attach
// would crash. This makes the exit wait for the engine, and for the report of a fault.
namespace warpsight::agent {

// Exit handlers run last-registered first, so call it again whenever the driver has registered its own.
void guard_exit();

// True for a moment after an exit has begun. A program that hangs in its exit can then be attached to again.
bool is_exiting();

}  // namespace warpsight::agent
