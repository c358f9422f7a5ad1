#pragma once

#include "agent/system.h"
#include "protocol/messages.h"

// A faulted GPU that the driver or an engine keeps stopped. The driver has no way to hand the program its error from
// there, and any detach swallows the fault, so a hold ends the program. The deadline needs nothing outside the process.
namespace warpsight::agent {

constexpr Milliseconds kNoLimit = -1;

// With a duration of 0, it lasts until the fault has been reported and no client reads the GPU.
void begin_hold(Milliseconds duration);
bool is_held();

void describe_hold(const protocol::Text& reason, bool may_resume);
void set_hold_watched(bool is_watched);
void release_hold();

// False unless the fault was a brkpt.
bool resume_from_hold();

void describe_hold_state(protocol::Status& status);
void forget_hold_after_fork();

}  // namespace warpsight::agent
