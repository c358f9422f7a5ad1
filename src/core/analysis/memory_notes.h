#pragma once

#include "core/analysis/findings.h"

// Relates addresses to the allocations that the agent recorded.
namespace warpsight {

// The live block that holds the address, else the last freed one that did, else the nearest live one within `reach`.
std::optional<MemoryNote> note_on(const HostState& host, std::uint64_t address, std::uint64_t reach);

// The allocator that takes blocks with this stack and hands out parts of them, if it is one that we know.
std::optional<std::string> pool_of(const HostState::Allocation& block, const HostStack& allocated_at);

void add_memory_notes(const HostState& host, Fault& fault);
void add_memory_notes(const HostState& host, Verdict& verdict);

}  // namespace warpsight
