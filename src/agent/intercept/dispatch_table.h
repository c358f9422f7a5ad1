#pragma once

#include "agent/support/memory.h"

// An injected agent comes after the program has looked up the driver's functions, so it cannot hand out wrappers. It
// puts them into libcuda's own dispatch table instead, through which every call of an exported function goes.
namespace warpsight::agent {

// False if this driver's functions are not of the shape that arch::dispatch_slot knows.
bool intercept_dispatch_table();

// The driver, its debugger library and the agent call through that table too, and their calls must pass untouched.
// `frame` is that of the wrapper.
bool is_internal_call(Address frame);

}  // namespace warpsight::agent
