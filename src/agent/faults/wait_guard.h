#pragma once

#include "agent/intercept/driver.h"

// Keeps the program from going on until a fault has been dealt with. While the driver is set to catch faults, a kernel
// whose warps exit right after a bad access completes normally, and the driver notices only a millisecond later.
namespace warpsight::agent {

// Given what the driver said of a wait, returns what it would have said had it noticed in time.
DriverResult confirm_wait(DriverResult result);

// Given the result of any call, returns what the program is to be told.
extern "C" DriverResult warpsight_pass_to_program(DriverResult result);

// Returns once no fault is on its way or being reported.
void wait_for_pending_fault();

}  // namespace warpsight::agent
