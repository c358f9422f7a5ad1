#pragma once

#include <cstdint>

#include "agent/faults/kernel_requests.h"

// The kernel driver announces a multiprocessor's exception before it lets the GPU go on, but libcuda's thread needs
// half a millisecond more to act. The announcement shows a fault that has no page, such as a misaligned store, if its
// warp has exited. That can happen while a debugger has the error barrier off: see channels.h.
namespace warpsight::agent {

void watch_exceptions(const ComputeObject& source);

// It grows when a fault has been announced. Unless something has, it costs one system call.
std::uint32_t exception_count();

void forget_exceptions_after_fork();

}  // namespace warpsight::agent
