#pragma once

#include "agent/check/tickets.h"

// Decides from a launch's tallies whether it has made a NaN.
namespace warpsight::agent {

void judge_launch(const Inspection& inspection);

// Reports an overflow of the backward pass that no loss scaler has claimed. No thread may judge meanwhile.
void report_unclaimed_overflow();

// Those that a loss scaler has claimed.
std::uint64_t scaled_overflow_count();

}  // namespace warpsight::agent
