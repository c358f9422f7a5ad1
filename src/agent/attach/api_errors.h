#pragma once

#include "agent/protocol/messages.h"

namespace warpsight::agent {

// While a debugger is attached, the driver reports each failing call of the driver or the runtime to an empty function,
// for a host breakpoint. We have no ptrace, so that function is made to jump to ours. False if it cannot be.
bool catch_api_errors(bool is_wanted);

// The debugger stops, and is told why. It also returns if the debugger leaves.
void wait_for_debugger_to_resume(const protocol::Text& why);

void let_failed_call_return();
void describe_api_error(protocol::Status& status);
void forget_api_errors_after_fork();

}  // namespace warpsight::agent
