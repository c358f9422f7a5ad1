#pragma once

#include "agent/recorder/record_file.h"
#include "agent/support/memory.h"

// The live tensors, and the last that were freed. The host runs ahead of the GPU, so it has often freed those of the
// kernel that is running.
namespace warpsight::agent {

void record_tensor(Address address, std::uint64_t size, Address stream, protocol::RecordId stack);
void record_tensor_shape(Address address, const protocol::TensorShape& shape);
void record_freed_tensor(Address address, protocol::RecordId stack);
void write_tensors(RecordFile& file, protocol::SummaryRecord& summary);

}  // namespace warpsight::agent
