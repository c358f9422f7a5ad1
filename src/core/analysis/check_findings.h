#pragma once

#include "core/analysis/findings.h"

// What `--check` has found, told as a fault.
namespace warpsight {

Fault fault_of(const HostState& host, const HostState::Finding& finding);

// For a GPU fault: gives the true reason of a write to a tensor that Python has had made read-only.
void note_protection(Fault& fault);

// For a GPU fault: says where its address, or an index among its arguments, is a pattern that a check has painted.
void note_painted_values(Fault& fault);

}  // namespace warpsight
