#pragma once

#include "protocol/messages.h"

// The agent's socket.
namespace warpsight::agent {

void start_service();
void forget_service_after_fork();

// False if the other side has gone.
bool receive_request(int connection, protocol::Request& request);

// Adds the present status to the reply.
void send_reply(int connection, protocol::Refusal refusal, std::uint32_t value = 0);

}  // namespace warpsight::agent
