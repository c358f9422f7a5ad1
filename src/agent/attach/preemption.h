#pragma once

#include "agent/protocol/messages.h"

// An engine has a context's channels disabled around each suspend: see engine/driver/preemption.h. It could do that
// itself, but the kernel driver counts, so an engine that was killed in between would leave them disabled for good.
namespace warpsight::agent {

// True if a thread has taken the connection, and will answer `request` and those after it.
bool begin_preempting(int connection, const protocol::AgentRequest& request);

void forget_preemption_after_fork();

}  // namespace warpsight::agent
