#pragma once

#include "agent/protocol/messages.h"

namespace warpsight::agent {

// Answers kWatchWork: whether the GPU is idle, finishes its work, or may be stuck. It does not stop the GPU. A thread
// of its own takes the connection over. False if none can be started, or another is still at work.
bool begin_watching_work(int connection, const protocol::AgentRequest& request);

void forget_work_watch_after_fork();

}  // namespace warpsight::agent
