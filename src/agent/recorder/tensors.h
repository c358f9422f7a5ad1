#pragma once

#include <optional>

#include "agent/recorder/record_file.h"
#include "agent/support/memory.h"

// The live tensors, and the last that were freed. The host runs ahead of the GPU, so it has often freed those of the
// kernel that is running.
namespace warpsight::agent {

void record_tensor(Address address, std::uint64_t size, Address stream, protocol::RecordId stack);
void record_tensor_shape(Address address, const protocol::TensorShape& shape);
void record_freed_tensor(Address address, protocol::RecordId stack);
// It leaves no trace, as if it had never been recorded.
void forget_tensor(Address address);

std::optional<protocol::TensorRecord> live_tensor_at(Address address);

// `visit` must not call the recorder.
void for_each_live_tensor(void (*visit)(const protocol::TensorRecord&));

// From its first element to its last. 0 if its shape is unknown.
std::uint64_t elements_spanned(const protocol::TensorShape& shape);

void write_tensors(RecordFile& file, protocol::SummaryRecord& summary);

}  // namespace warpsight::agent
