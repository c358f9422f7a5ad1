#pragma once

#include <sys/types.h>

#include "agent/protocol/messages.h"

// The program's half of the driver's attach and detach handshakes, for one engine at a time.
namespace warpsight::agent {

// On success, a thread of its own takes over the connection and answers the claim.
protocol::Refusal begin_engine_session(int connection, pid_t engine);

bool has_engine();
protocol::Attachment attachment_phase();

// True while a client of the engine has control, and not only reads.
bool is_debugged();
// True in the handshakes and while clients only read, but not for long, as an attach can stall for ever.
bool is_being_read();
// Sends the present status unasked. The engine cannot poll, because gdb may have the process stopped.
void send_notice();
// The same, only while a debugger has control.
void notify_debugger();

void describe_attachment(protocol::Status& status);
void forget_engine_after_fork();

}  // namespace warpsight::agent
