#pragma once

#include "agent/protocol/messages.h"

namespace warpsight::agent {

// Holds the calling thread before the first cuInit, if --wait-for-debugger chose this process.
void wait_at_start_gate();

// True if the process waits there. It then stays until its engine opens the gate, or leaves.
bool claim_start_gate();
void leave_start_gate();
void open_start_gate();

// The process goes on as soon as no engine is attached. False if it does not wait.
bool release_start_gate();

bool is_at_start_gate();
void forget_start_gate_after_fork();

}  // namespace warpsight::agent
