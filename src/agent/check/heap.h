#pragma once

#include "agent/check/kernel_facts.h"
#include "agent/check/painting.h"

// Gives out blocks that lie against an unmapped page, and keeps freed ones in quarantine.
namespace warpsight::agent {

// Why an allocation was left to the driver or to PyTorch.
enum class Passed : std::uint8_t { kBudget, kGraphOrPool, kOtherKind, kRefused };
void count_passed(Passed why);

// `wanted` has all but the address. The block is ready in its stream's order, or at once if it has none. Returns its
// address, or 0 if it is passed over. `twin` is PyTorch's own block for the same tensor.
Address allocate_guarded(protocol::CheckedMemory wanted, const char* call, Address twin = 0);

// The block, live or freed, in whose pages or guards the address lies.
std::optional<Guarded> guarded_at(Address address);
// 0 unless a live tensor starts there.
Address twin_of(Address address);
Address context_of_guarded(Address address);

void note_guarded_shape(Address address, const protocol::TensorShape& shape);

// Its free is to wait for the work of all streams.
void note_used_on_other_stream(Address address, Address stream);

// Another process may go on using the block, so its pages are never painted as freed, moved or reused.
void note_shared(Address address);

// Of a live tensor. It holds at once, for work that is already queued too.
bool set_read_only(Address address, bool is_read_only);

// The three take the start of a live block, and are false for any other address.
// The work that has been queued in `stream` may still use it. With 0, that of any stream may.
bool free_in_stream(Address address, Address stream, Occasion occasion);
bool free_tensor(Address address, Occasion occasion);
// No work uses it any more. Its pages are unmapped.
bool free_at_once(Address address, Occasion occasion);

// Freed tensors are painted in batches. A write to one that is not painted yet would be missed, so these hurry that.
bool has_unpainted_tensors();
void paint_freed_tensors();
void paint_freed_tensors_in(const LaunchArguments& arguments);

void forget_stream_in_heap(Address stream);
void open_heap_to_peer(Address context, int peer);

// The driver has refused the program `size` bytes. This gives up guards for them; false if that would not help. No
// other thread may queue work meanwhile.
bool make_room(std::uint64_t size);

// Verifies all patterns, in that context or with 0 in any. Its work must have finished.
void verify_heap(Address context, Occasion occasion);

// The driver has destroyed the context, but not our pages.
void drop_heap(Address context);

struct HeapCounts {
  std::uint64_t guarded;
  std::array<std::uint64_t, 4> passed;  // By Passed.
  std::uint64_t most_extra_bytes;
};
HeapCounts heap_counts();

}  // namespace warpsight::agent
