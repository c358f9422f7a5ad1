#pragma once

// The driver's calls that must treat a guarded block as one of its own. The agent leaves them alone unless the memory
// check is on.
namespace warpsight::agent {

// Null for any other name, or without that check.
void* replacement_of(const char* name);

// For code that is linked to the driver, and so looks nothing up.
void replace_linked_calls();

}  // namespace warpsight::agent
