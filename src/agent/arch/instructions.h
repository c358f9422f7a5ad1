#pragma once

#include "agent/support/memory.h"

// Recognises and writes the few patterns of machine code that the agent needs.
namespace warpsight::agent::arch {

// How much stack the prologue between the two addresses reserves for local variables.
std::uint32_t reserved_bytes(Address prologue, Address end);

// True if `last_byte`, in the function that starts at `function`, looks like the end of a call.
bool ends_call(Address function, Address last_byte);

// An exported function of libcuda is a stub: it checks that the driver has not shut down, and calls the real function
// through a table in libcuda's data. This gives the stub's place in that table, or null for code of another shape.
void** dispatch_slot(const void* stub);

// How far `write_near_jump` can jump.
extern const std::intptr_t kJumpReach;  // NOLINT(bugprone-dynamic-static-initializers)
void write_far_jump(std::uint8_t* stub, void (*target)());
// One aligned store changes the function, so a thread that runs it meanwhile sees it whole, old or new.
void write_near_jump(std::uint8_t* function, const std::uint8_t* stub);

}  // namespace warpsight::agent::arch
