#include "core/analysis/memory_notes.h"

#include <ranges>

namespace warpsight {
namespace {

using Allocation = HostState::Allocation;

// A 32-bit index of 4-byte elements goes this far. A bad address that is further off has no more to do with one block
// than with another.
constexpr std::uint64_t kReachOfFault = std::uint64_t{16} << 30;
constexpr std::uint64_t kReachOfPointer = 64 << 20;

bool holds(const Allocation& block, std::uint64_t address) { return address - block.address < block.size; }

std::uint64_t distance_of(const Allocation& block, std::uint64_t address) {
  if (address < block.address) return block.address - address;
  return address - block.address - (holds(block, address) ? 0 : block.size);
}

const Allocation* block_for(const HostState& host, std::uint64_t address, std::uint64_t reach) {
  const Allocation* freed = nullptr;
  const Allocation* nearest = nullptr;
  for (const Allocation& block : host.allocations) {
    if (holds(block, address) && !block.freeing_stack) return &block;
    if (holds(block, address)) freed = &block;
    if (block.freeing_stack || distance_of(block, address) >= reach) continue;
    reach = distance_of(block, address);
    nearest = &block;
  }
  return freed != nullptr ? freed : nearest;
}

}  // namespace

std::optional<std::string> pool_of(const HostState::Allocation& block, const HostStack& allocated_at) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kPools{{{"libc10_cuda", "PyTorch"},
                                                                                 {"CUDACachingAllocator", "PyTorch"},
                                                                                 {"/cupy", "CuPy"},
                                                                                 {"BFCAllocator", "XLA"},
                                                                                 {"pool_memory_resource", "RMM"}}};
  if (block.kind == MemoryKind::kStreamOrdered)
    return std::nullopt;  // The driver's own pool gives each allocation a block of its own.
  for (const HostFrame& frame : allocated_at) {
    const std::string names = frame.module.value_or("") + frame.function.value_or("");
    for (const auto& [mark, pool] : kPools) {
      if (frame.language == Language::kNative && names.find(mark) != std::string::npos) return std::string(pool);
    }
  }
  return std::nullopt;
}

std::optional<MemoryNote> note_on(const HostState& host, std::uint64_t address, std::uint64_t reach) {
  const Allocation* block = block_for(host, address, reach);
  if (block == nullptr) return std::nullopt;
  const HostStack allocated_at = host.stack(block->stack);
  return MemoryNote{Hex{address},
                    holds(*block, address)     ? Relation::kInside
                    : address < block->address ? Relation::kBeforeStart
                                               : Relation::kPastEnd,
                    distance_of(*block, address),
                    Hex{block->address},
                    block->size,
                    block->kind,
                    pool_of(*block, allocated_at),
                    allocated_at,
                    block->freeing_stack ? std::optional(host.stack(*block->freeing_stack)) : std::nullopt};
}

void add_memory_notes(const HostState& host, Fault& fault) {
  const bool is_global =
      !fault.access || fault.access->space == Space::kGlobal || fault.access->space == Space::kGeneric;
  if (const auto& address = fault.address ? fault.address : fault.page; address && is_global)
    fault.memory = note_on(host, raw(*address), kReachOfFault);
  if (!fault.arguments) return;
  // A word that is not typed as a pointer is taken for one only if it lies in a block.
  for (Argument& argument : *fault.arguments) {
    const bool is_pointer = argument.type.value_or("").ends_with('*');
    for (const std::uint64_t word : argument.words) {
      if (auto note = note_on(host, word, is_pointer ? kReachOfPointer : 0))
        argument.memory.push_back(std::move(*note));
    }
  }
}

void add_memory_notes(const HostState& host, Verdict& verdict) {
  for (std::vector<Party>* parties : {&verdict.waits, &verdict.awaited}) {
    for (Party& party : *parties) {
      if (party.address && party.space != Space::kShared) party.memory = note_on(host, raw(*party.address), 0);
    }
  }
}

}  // namespace warpsight
