#pragma once

#include "agent/intercept/driver_call.h"
#include "agent/recorder/record_file.h"

// The live allocations, and the last that were freed.
namespace warpsight::agent {

void record_allocation(Address address, std::uint64_t size, protocol::MemoryKind kind, protocol::RecordId stack);
void record_free(Address address, protocol::RecordId stack);
void change_kind_of_block(Address address, protocol::MemoryKind kind);

std::optional<protocol::AllocationRecord> live_block_at(Address address);

// Those of that context, or with 0 all. `visit` must not call the recorder.
void for_each_live_block(Address context, void (*visit)(const protocol::AllocationRecord&));

// Makes the call, which frees the block at `address`, or all mappings in `size` bytes from there.
DriverResult free_and_record(const DriverCall& call, Address address, std::uint64_t size);

// The call has destroyed the context, and the memory with it.
void record_end_of_context(const DriverCall& call, Address context);

void write_allocations(RecordFile& file, protocol::SummaryRecord& summary);

}  // namespace warpsight::agent
