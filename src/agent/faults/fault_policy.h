#pragma once

#include "agent/protocol/messages.h"
#include "agent/support/system.h"

// What happens at a GPU fault, and telling the driver so.
namespace warpsight::agent {

// Before the first cuInit, when the driver reads its settings, and after it.
void choose_fault_policy();
void arm_fault_policy();

// For an agent that comes after cuInit, when the driver can no longer be armed.
void leave_faults_to_program();

protocol::OnFault fault_policy();
bool catches_faults();

// How long this process is to be held at a fault or a finding.
Milliseconds time_to_hold();

// Holds the program for as long as the policy says: without "hold", only until the fault has been reported.
void hold_after_fault();

}  // namespace warpsight::agent
