#pragma once

#include "agent/protocol/messages.h"

namespace warpsight::agent {

// Answers kReadHost on a thread of its own, which takes the connection over. False if none can be started, or another
// is still at work.
bool begin_reading_host(int connection, const protocol::AgentRequest& request);

void forget_host_reading_after_fork();

}  // namespace warpsight::agent
