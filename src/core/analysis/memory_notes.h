#pragma once

#include "core/analysis/findings.h"

// Relates addresses to the allocations and tensors that the agent recorded.
namespace warpsight {

struct Extent {
  std::uint64_t base = 0;
  std::uint64_t size = 0;

  bool holds(std::uint64_t address) const { return address - base < size; }
  bool operator==(const Extent&) const = default;
};

// The tensor that had the address when that work was queued, or else its live block, unless a pool hands out parts of
// that.
std::optional<Extent> extent_around(const HostState& host, std::uint64_t address, std::uint64_t serial);

// True if nothing was queued between its making and that work.
inline bool is_new_at(const HostState::Tensor& tensor, std::uint64_t serial) { return tensor.born + 1 == serial; }

// The same tensor and block, seen from another address.
MemoryNote seen_from(MemoryNote note, std::uint64_t address);

// The allocator that takes blocks with this stack and hands out parts of them, if it is one that we know.
std::optional<std::string> pool_of(const HostState::Allocation& block, const HostStack& allocated_at);

// Tensors are named only if the launch is known.
void add_memory_notes(const HostState& host, Fault& fault);
void add_memory_notes(const HostState& host, Verdict& verdict, const std::optional<Origin>& launch);

}  // namespace warpsight
