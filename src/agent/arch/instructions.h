#pragma once

#include "agent/support/memory.h"

// Recognises the few patterns of machine code that the agent needs.
namespace warpsight::agent::arch {

// How much stack the prologue between the two addresses reserves for local variables.
std::uint32_t reserved_bytes(Address prologue, Address end);

// True if `last_byte`, in the function that starts at `function`, looks like the end of a call.
bool ends_call(Address function, Address last_byte);

// An exported function of libcuda is a stub: it checks that the driver has not shut down, and calls the real function
// through a table in libcuda's data. This gives the stub's place in that table, or null for code of another shape.
void** dispatch_slot(const void* stub);

}  // namespace warpsight::agent::arch
