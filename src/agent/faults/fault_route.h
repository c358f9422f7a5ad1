#pragma once

#include "agent/intercept/driver.h"
#include "agent/protocol/messages.h"
#include "agent/support/system.h"

// Takes a fault from the moment that the GPU stops at it, through its report and any hold, to the program's error.
// fault_states.h has the states. Every deadline is kept here, so none depends on another process.
namespace warpsight::agent {

// The driver or an engine has the GPU stopped at a fault. With a `hold_time` of 0 it is only reported.
void begin_fault(Milliseconds hold_time);

// The driver has given the program this error. One that has come past warpsight is reported if `is_wanted`.
void note_lasting_error(DriverResult result, bool is_wanted);
void note_context_gone();

// True while the GPU is stopped at a fault.
bool is_held();
bool is_delivering();
// From the fault until the error is the program's.
bool is_fault_in_hand();
// What the program has been given, or kSuccess.
DriverResult lasting_error();
// In hand, or the program's already.
bool is_fault_known();

void describe_hold(const protocol::Text& reason, bool may_resume);
void set_hold_watched(bool is_watched);
void release_hold();

// False unless the fault was a brkpt.
bool resume_from_hold();

void describe_fault_state(protocol::Status& status);
void forget_fault_after_fork();

}  // namespace warpsight::agent
