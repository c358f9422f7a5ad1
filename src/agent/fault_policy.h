#pragma once

#include "protocol/messages.h"

// What happens at a GPU fault, and telling the driver so.
namespace warpsight::agent {

// Before and after the first cuInit.
void choose_fault_policy();
void arm_fault_policy();

// For an agent that comes after cuInit, when the driver can no longer be armed.
void leave_faults_to_program();

protocol::OnFault fault_policy();

// The driver writes no dump once a debugger has attached.
void note_attach();

// Holds the program for as long as the policy says: without "hold", only until the fault has been reported.
void hold_after_fault();

}  // namespace warpsight::agent
