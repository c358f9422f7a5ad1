#pragma once

#include "agent/driver.h"

// While the driver is set to catch faults, a kernel whose warps exit right after a bad access completes normally, and
// the driver notices only a millisecond later. This keeps a wait from reporting success in that gap.
namespace warpsight::agent {

// Given what the driver said of a wait, returns what the program is to be told.
DriverResult confirm_wait(DriverResult result);

// Returns once no fault is on its way or being reported.
void wait_for_pending_fault();

}  // namespace warpsight::agent
