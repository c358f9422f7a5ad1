#include "core/analysis/memory_notes.h"

#include <algorithm>
#include <ranges>

namespace warpsight {
namespace {

using Allocation = HostState::Allocation;

// A 32-bit index of 4-byte elements goes this far. A bad address that is further off has no more to do with one block
// than with another.
constexpr std::uint64_t kReachOfFault = std::uint64_t{16} << 30;
constexpr std::uint64_t kReachOfPointer = 64 << 20;

Extent extent_of(const Allocation& block) { return {block.address, block.size}; }

Extent extent_of(const MemoryNote& note) {
  return note.tensor ? Extent{raw(note.tensor->base), note.tensor->size} : Extent{raw(note.base), note.size};
}

Relation relation_to(Extent extent, std::uint64_t address) {
  return extent.holds(address)   ? Relation::kInside
         : address < extent.base ? Relation::kBeforeStart
                                 : Relation::kPastEnd;
}

std::uint64_t distance_of(Extent extent, std::uint64_t address) {
  if (address < extent.base) return extent.base - address;
  return address - extent.base - (extent.holds(address) ? 0 : extent.size);
}

const Allocation* block_for(const HostState& host, std::uint64_t address, std::uint64_t reach, std::uint64_t serial) {
  const Allocation* freed = nullptr;
  const Allocation* nearest = nullptr;
  for (const Allocation& block : host.allocations) {
    if (block.born >= serial) continue;
    const Extent extent = extent_of(block);
    if (extent.holds(address) && !block.freeing_stack) return &block;
    if (extent.holds(address)) freed = &block;
    if (block.freeing_stack || distance_of(extent, address) >= reach) continue;
    reach = distance_of(extent, address);
    nearest = &block;
  }
  return freed != nullptr ? freed : nearest;
}

std::optional<std::string> type_of(const HostState::Tensor& tensor) {
  return tensor.form.type.empty() ? std::nullopt : std::optional(tensor.form.type);
}

// PyTorch gives freed memory to the next tensor of the stream on which it was made, whatever other streams still use
// it.
std::optional<Successor> successor_of(const HostState& host, const HostState::Tensor& tensor,
                                      const HostState::Launch& launch) {
  const HostState::Stream* stream = host.stream(launch.stream);
  if (tensor.freed < launch.serial || stream == nullptr || stream->handle == tensor.stream_handle) return std::nullopt;
  const HostState::Tensor* next = nullptr;
  for (const HostState::Tensor& other : host.tensors) {
    const bool overlaps = other.address < tensor.address + tensor.size && tensor.address < other.address + other.size;
    if (overlaps && other.born >= launch.serial && (next == nullptr || other.born < next->born)) next = &other;
  }
  if (next == nullptr || (tensor.stream_handle == 1 && stream->is_blocking) ||
      host.may_have_waited(tensor.stream_handle, launch.serial, next->born))
    return std::nullopt;
  return Successor{type_of(*next), next->form.shape, host.stack(next->stack)};
}

const HostState::Launch* launch_of(const HostState& host, const std::optional<Origin>& origin) {
  return origin ? host.launch(origin->sites.front().serial) : nullptr;
}

// For a block that PyTorch has given back to the driver, as under a graph that still has the address.
const HostState::Tensor* last_tensor_at(const HostState& host, std::uint64_t address, std::uint64_t serial) {
  for (const HostState::Tensor& tensor : std::views::reverse(host.tensors)) {
    if (tensor.freed && tensor.born < serial && Extent{tensor.address, tensor.size}.holds(address)) return &tensor;
  }
  return nullptr;
}

// A signed index of 2^31 or more lands before the start, and an unsigned one of just under 0 far past the end.
bool may_have_wrapped(const MemoryNote& owner, std::uint64_t address) {
  constexpr std::uint64_t kJustBefore = 64 << 10;
  const Extent extent = extent_of(owner);
  const ElementType* type = owner.tensor ? element_type_named(owner.tensor->type.value_or("")) : nullptr;
  return !extent.holds(address) && std::ranges::any_of(std::array{1U, 2U, 4U, 8U}, [&](std::uint64_t size) {
    if (type != nullptr && size != type->size && size != 1) return false;
    const std::uint64_t turn = size << 32;
    return (extent.holds(address + turn) && address + turn - extent.base >= turn / 2) ||
           extent.base - (address - turn) - 1 < kJustBefore;
  });
}

// The live block that holds the address, else the last freed one that did, else the nearest live one within `reach`.
// The host runs ahead of the GPU, so only the blocks count that were allocated before the work with that serial number.
std::optional<MemoryNote> note_on(const HostState& host, std::uint64_t address, std::uint64_t reach,
                                  std::uint64_t serial) {
  const Allocation* block = block_for(host, address, reach, serial);
  if (block == nullptr) return std::nullopt;
  MemoryNote note;
  note.base = Hex{block->address};
  note.size = block->size;
  note.kind = block->kind;
  note.allocated_at = host.stack(block->stack);
  note.pool = pool_of(*block, note.allocated_at);
  if (block->freeing_stack) note.freed_at = host.stack(*block->freeing_stack);
  return seen_from(std::move(note), address);
}

// `launch` may be null.
std::optional<MemoryNote> note_at_launch(const HostState& host, std::uint64_t address, std::uint64_t reach,
                                         const HostState::Launch* launch) {
  if (launch == nullptr) return note_on(host, address, reach, ~std::uint64_t{0});
  std::optional<MemoryNote> note = note_on(host, address, reach, launch->serial);
  if (!note) return note;
  const HostState::Tensor* tensor =
      note->freed_at ? last_tensor_at(host, address, launch->serial) : host.tensor_at(address, launch->serial);
  if (tensor == nullptr) return note;
  note->tensor = {Relation::kInside,
                  address - tensor->address,
                  Hex{tensor->address},
                  tensor->size,
                  type_of(*tensor),
                  tensor->form.shape,
                  host.stack(tensor->stack),
                  tensor->freed ? std::optional(host.stack(tensor->freeing_stack)) : std::nullopt,
                  is_new_at(*tensor, launch->serial),
                  tensor->values,
                  successor_of(host, *tensor, *launch)};
  return note;
}

// What the kernel was given. Of a warp that has exited, only the recorder knows some of it.
std::vector<MemoryNote> describe_pointers(const HostState& host, Fault& fault, const HostState::Launch* launch) {
  std::vector<MemoryNote> owners;
  if (!fault.arguments) {
    if (launch == nullptr || !fault.launch || !fault.launch->certain) return owners;
    for (const std::uint64_t pointer : launch->pointers) {
      if (auto note = note_at_launch(host, pointer, 0, launch)) owners.push_back(std::move(*note));
    }
    return owners;
  }
  // A word that is not typed as a pointer is taken for one only if it lies in a block.
  for (std::uint32_t index = 0; Argument& argument : *fault.arguments) {
    const bool is_pointer = argument.type.value_or("").ends_with('*');
    for (const std::uint64_t word : argument.words) {
      std::optional<MemoryNote> note = note_at_launch(host, word, is_pointer ? kReachOfPointer : 0, launch);
      if (!note) continue;
      note->argument = index;
      argument.memory.push_back(*note);
      owners.push_back(std::move(*note));
    }
    index++;
  }
  return owners;
}

std::optional<MemoryNote> only_source(const std::vector<MemoryNote>& owners, const std::vector<Hex>& sources) {
  std::optional<MemoryNote> found;
  for (const MemoryNote& owner : owners) {
    if (std::ranges::count(sources, owner.address) == 0) continue;
    if (found && extent_of(*found) != extent_of(owner)) return std::nullopt;
    if (!found) found = owner;
  }
  return found;
}

std::optional<MemoryNote> note_on_bad_address(const HostState& host, std::uint64_t address,
                                              const HostState::Launch* launch, const std::vector<MemoryNote>& owners) {
  std::optional<MemoryNote> around = note_at_launch(host, address, 0, launch);
  if (around && (around->freed_at || owners.empty())) return around;
  if (owners.empty()) return note_at_launch(host, address, kReachOfFault, launch);
  const MemoryNote& likeliest = *std::ranges::min_element(owners, {}, [address](const MemoryNote& owner) {
    return std::tuple(!extent_of(owner).holds(address), !may_have_wrapped(owner, address),
                      distance_of(extent_of(owner), address));
  });
  if (around && around->base != likeliest.base) return around;
  const bool is_near =
      distance_of(extent_of(likeliest), address) < kReachOfFault || may_have_wrapped(likeliest, address);
  return is_near ? std::optional(seen_from(likeliest, address)) : std::nullopt;
}

}  // namespace

MemoryNote seen_from(MemoryNote note, std::uint64_t address) {
  note.may_have_wrapped = may_have_wrapped(note, address);
  const auto relate = [address](auto& part) {
    part.relation = relation_to({raw(part.base), part.size}, address);
    part.distance = distance_of({raw(part.base), part.size}, address);
  };
  note.address = Hex{address};
  relate(note);
  if (note.tensor) relate(*note.tensor);
  return note;
}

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

std::optional<Extent> extent_around(const HostState& host, std::uint64_t address, std::uint64_t serial) {
  if (const HostState::Tensor* tensor = host.tensor_at(address, serial)) return Extent{tensor->address, tensor->size};
  const Allocation* block = block_for(host, address, 0, serial);
  if (block == nullptr || block->freeing_stack || pool_of(*block, host.stack(block->stack))) return std::nullopt;
  return extent_of(*block);
}

void add_memory_notes(const HostState& host, Fault& fault) {
  const HostState::Launch* launch = launch_of(host, fault.launch);
  std::vector<MemoryNote> owners = describe_pointers(host, fault, launch);
  if (fault.access && fault.access->space != Space::kGlobal && fault.access->space != Space::kGeneric) return;
  fault.computed_from = only_source(owners, fault.address_sources);
  if (fault.computed_from) owners = {*fault.computed_from};
  if (const auto& address = fault.address ? fault.address : fault.page)
    fault.memory = note_on_bad_address(host, raw(*address), launch, owners);
}

void add_memory_notes(const HostState& host, Verdict& verdict, const std::optional<Origin>& launch) {
  for (std::vector<Party>* parties : {&verdict.waits, &verdict.awaited}) {
    for (Party& party : *parties) {
      if (party.address && party.space != Space::kShared)
        party.memory = note_at_launch(host, raw(*party.address), 0, launch_of(host, launch));
    }
  }
}

}  // namespace warpsight
