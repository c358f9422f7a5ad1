#include "agent/recorder/allocations.h"

#include <mutex>

#include "agent/recorder/streams.h"
#include "agent/stacks/stack_store.h"
#include "agent/support/handle_map.h"
#include "agent/support/ring.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::AllocationRecord;
using protocol::MemoryKind;

struct Block {
  AllocationRecord record;
  Address context;  // 0 for memory that outlives contexts.
  std::uint64_t number;
};

constinit SpinLock lock;
constinit HandleMap<Block, 32768> live;
constinit Ring<AllocationRecord, 1024> freed;
constinit std::atomic<std::uint64_t> allocated_count = 0;
constinit std::uint64_t unlisted_count = 0;

void remember_freed(AllocationRecord record, protocol::RecordId stack) {
  record.is_freed = 1;
  record.freeing_stack = stack;
  freed.add(record);
}

}  // namespace

void record_allocation(Address address, std::uint64_t size, MemoryKind kind, protocol::RecordId stack) {
  if (address == 0) return;
  const AllocationRecord record{address, size, stack, 0, kind, 0, latest_serial()};
  const Address context = kind == MemoryKind::kStreamOrdered || kind == MemoryKind::kMapped ? 0 : current_context();
  const std::scoped_lock guard(lock);
  if (!live.set(address, {record, context, ++allocated_count})) unlisted_count++;
}

void record_free(Address address, protocol::RecordId stack) {
  const std::scoped_lock guard(lock);
  if (const Block* block = live.find(address)) remember_freed(block->record, stack);
  live.erase(address);
}

void change_kind_of_block(Address address, MemoryKind kind) {
  const std::scoped_lock guard(lock);
  if (Block* block = live.find(address)) block->record.kind = kind;
}

std::optional<AllocationRecord> live_block_at(Address address) {
  const std::scoped_lock guard(lock);
  const Block* block = live.find(address);
  return block != nullptr ? std::optional(block->record) : std::nullopt;
}

void for_each_live_block(Address context, void (*visit)(const AllocationRecord&)) {
  const std::scoped_lock guard(lock);
  live.for_each([=](const Block& block) {
    if (context == 0 || block.context == context) visit(block.record);
  });
}

// A free waits for kernels that may still use the block, so it counts only once it has returned. By then another thread
// may have been given the address.
DriverResult free_and_record(const DriverCall& call, Address address, std::uint64_t size) {
  const std::uint64_t newest = allocated_count;
  const DriverResult result = call.forward();
  if (result != kSuccess || address == 0) return result;
  const protocol::RecordId stack = store_stack(call);
  const std::scoped_lock guard(lock);
  for (Address next = address; next == address || next - address < size;) {
    const Block* block = live.find(next);
    if (block == nullptr || block->number > newest) break;
    const AllocationRecord record = block->record;
    remember_freed(record, stack);
    live.erase(next);
    next += record.size;
  }
  return result;
}

void record_end_of_context(const DriverCall& call, Address context) {
  if (context == 0) return;
  const protocol::RecordId stack = store_stack(call);
  const std::scoped_lock guard(lock);
  live.erase_if([&](const Block& block) {
    if (block.context == context) remember_freed(block.record, stack);
    return block.context == context;
  });
}

void write_allocations(RecordFile& file, protocol::SummaryRecord& summary) {
  const std::scoped_lock guard(lock);
  summary.unlisted_allocations = unlisted_count;
  live.for_each([&file](const Block& block) { file.add(block.record); });
  freed.for_each([&file](const AllocationRecord& record) { file.add(record); });
}

}  // namespace warpsight::agent
