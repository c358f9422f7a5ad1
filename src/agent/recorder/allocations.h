#pragma once

#include "agent/intercept/driver_call.h"
#include "agent/recorder/record_file.h"

// The live allocations, and the last that were freed.
namespace warpsight::agent {

void record_allocation(const DriverCall& call, Address address, std::uint64_t size, protocol::MemoryKind kind);

// Makes the call, which frees the block at `address`, or all mappings in `size` bytes from there.
DriverResult free_and_record(const DriverCall& call, Address address, std::uint64_t size);

// The call has destroyed the context, and the memory with it.
void record_end_of_context(const DriverCall& call, Address context);

void write_allocations(RecordFile& file, protocol::SummaryRecord& summary);

}  // namespace warpsight::agent
