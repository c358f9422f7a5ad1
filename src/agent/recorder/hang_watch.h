#pragma once

#include "agent/protocol/messages.h"
#include "agent/support/system.h"

// Has a hang reported when work is queued and none finishes, once for each hang.
namespace warpsight::agent {

// A variable that holds milliseconds. A bad value is reported, and counts as none.
Milliseconds milliseconds_in(const char* variable, Milliseconds otherwise);

// Without a time-out of the user's, a watch that only saves snapshots runs. True if the user has set one, which may be
// so short that every launch needs a marker.
bool start_hang_watch();

// This is the last moment at which the GPU can be read. Returns when the report is done.
void report_before_queue_fills(Milliseconds waited);

// Returns when the hold is over. The GPU runs on meanwhile. A finding of a check is held so too.
void hold_threads(Milliseconds time);

// Launches and waits do not return to the program while it is held for a hang.
void wait_while_held_for_hang();

// False if it is not so held.
bool release_hang_hold();

void describe_hang(const protocol::Text& summary);
protocol::Text hang_summary();
void describe_hang_state(protocol::Status& status);
void forget_hang_after_fork();

}  // namespace warpsight::agent
