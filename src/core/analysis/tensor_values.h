#pragma once

#include "core/analysis/code_map.h"
#include "core/model/host_state.h"

namespace warpsight {

// Gives `values` to the tensors that a faulted kernel's arguments point to, within a budget of bytes and time. Returns
// the memory of the small ones, for a snapshot.
std::vector<MemoryRegion> read_tensor_values(Inspect& target, CodeMap& code, HostState& host);

}  // namespace warpsight
