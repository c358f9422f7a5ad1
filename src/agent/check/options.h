#pragma once

#include <atomic>

#include "agent/protocol/checks.h"

// Which checks are on.
namespace warpsight::agent {

// Those that the variable names. It can be asked before CUDA starts.
std::uint32_t wanted_checks();

// 0 until CUDA has started, and where the recorder does not run. A debugger may add to them.
inline constinit std::atomic<std::uint32_t> running_checks = 0;

inline bool is_checking(std::uint32_t checks = ~0U) {
  return (running_checks.load(std::memory_order_relaxed) & checks) != 0;
}

}  // namespace warpsight::agent
