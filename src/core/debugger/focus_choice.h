#pragma once

#include "core/debugger/debuggee.h"

namespace warpsight {

// Coordinates as cuda-gdb's `cuda` command takes them. What is not given stays as it is, where it can.
struct FocusChoice {
  std::optional<std::uint32_t> device;
  std::optional<std::uint32_t> kernel;  // Counts the grids that are on the GPUs, from 0.
  std::optional<std::uint32_t> grid;
  std::optional<Dim3> block;
  std::optional<Dim3> thread;
  std::optional<std::uint32_t> sm;
  std::optional<std::uint32_t> warp;
  std::optional<std::uint32_t> lane;

  // "block 1,0,0 thread 3". A name without a value is passed over.
  static FocusChoice parse(std::string_view text);
  bool is_empty() const { return !device && !kernel && !grid && !block && !thread && !sm && !warp && !lane; }

  // Fails if no such thread is on the GPU.
  Thread find(Debuggee& debuggee, const std::optional<Thread>& present) const;
};

}  // namespace warpsight
