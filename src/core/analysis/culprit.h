#pragma once

#include "core/cubin/cubin.h"
#include "core/cubin/memory_operation.h"
#include "core/model/fault_kind.h"
#include "core/model/inspect.h"

namespace warpsight {

constexpr std::uint64_t kPageSize = 4096;

// A memory instruction that faulted, and the function around it.
struct FaultingAccess {
  const Function& function;
  std::span<const Instruction> code;
  std::size_t position;
  const MemoryOperation& operation;
  FaultKind kind;
  bool is_only_warp = false;  // No other warp faulted here.
};

struct Culprit {
  // Each only where it is proved.
  std::optional<std::uint32_t> lane;
  std::optional<std::uint64_t> address;
  std::string doubt;  // Why there is no address, and what is known.
  // NOLINTNEXTLINE(readability-redundant-member-init): so that it may be left out.
  std::optional<std::uint32_t> guessed_lane{};
};

// All lanes of a warp report an address exception, and the warp has run on since. This finds the one at fault, from
// registers that nothing can have overwritten.
Culprit find_culprit(Inspect& target, const FaultingAccess& access, const Warp& warp, const Grid* grid,
                     const std::vector<std::uint64_t>& fault_pages);

// A lane whose stack pointer has left its local memory.
std::optional<std::uint32_t> lane_out_of_stack(Inspect& target, const Warp& warp);

}  // namespace warpsight
