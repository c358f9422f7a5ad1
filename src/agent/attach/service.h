#pragma once

#include "agent/protocol/messages.h"

// The agent's socket.
namespace warpsight::agent {

// False, after saying why, if it fails. Calling it again does no harm.
bool start_service();
void stop_service();
void forget_service_after_fork();

// False if the other side has gone.
bool receive_request(int connection, protocol::AgentRequest& request);

void send_bare_reply(int connection, protocol::Refusal refusal);

// Adds the present status to the reply.
void send_reply(int connection, protocol::Refusal refusal, std::uint32_t value = 0, bool is_notice = false);

}  // namespace warpsight::agent
