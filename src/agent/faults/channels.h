#pragma once

#include <cstdint>

// A channel is a queue through which a context feeds the GPU. Once the driver has stopped at a fault for a debugger, it
// has no call that hands the program the error: every way out drops the fault. But the kernel driver lets a process
// stop its own channels. libcuda then fails the context as it does at any fault, and nothing that was queued runs.
namespace warpsight::agent {

// The calling thread has just been given this context, so the channels that it made meanwhile are that context's.
void adopt_channels(void* context, std::uint32_t multiprocessors);

// Asks the kernel driver about each context that has not been stopped, which takes half a millisecond.
bool has_warp_error();

// The error barrier keeps a warp from exiting before its exception has been raised. libcuda turns it on when it is to
// wait at faults, and a debugger leaves it off.
void restore_error_barriers();

// On libcuda's thread that has just found a fault. False if that context has been stopped already.
bool mark_faulted_channels_of_this_thread();
void mark_faulted_channels(void* context);
void unmark_faulted_channels();

// Stops the marked channels, or all if it is not known which context faulted. False if none could be stopped.
bool stop_faulted_channels();

}  // namespace warpsight::agent
