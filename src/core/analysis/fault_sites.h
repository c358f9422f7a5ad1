#pragma once

#include "core/analysis/census.h"

namespace warpsight {

// The warps that met the same exception at the same instruction.
struct FaultSite {
  const Device* device = nullptr;
  const Grid* grid = nullptr;
  ExceptionCode exception{};  // kNone for a trap or brkpt.
  CodeAddress address{};
  std::vector<const Warp*> warps;  // In launch order. Empty if all have exited.
  std::uint64_t exited_warps = 0;  // At least: a multiprocessor remembers one.
};

// The likeliest cause first: nothing records which came first, so it is the earliest launch, and in it the place
// where most warps failed.
std::vector<FaultSite> find_fault_sites(const std::vector<Device>& devices);

}  // namespace warpsight
