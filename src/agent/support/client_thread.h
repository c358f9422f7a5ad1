#pragma once

#include <unistd.h>

#include <atomic>

#include "agent/protocol/messages.h"
#include "agent/support/system.h"

namespace warpsight::agent {

// Runs `Serve` for one client at a time, on a thread of its own, so that the agent's socket still answers others.
template <void (*Serve)(int connection, protocol::AgentRequest request)>
class ClientThread {
 public:
  // True if it has taken the connection over. The client before gets `patience` to end.
  static bool begin(const char* name, int connection, const protocol::AgentRequest& request, Milliseconds patience) {
    if (!wait_for(patience, [] { return connection_ < 0; })) return false;
    connection_ = connection;
    request_ = request;
    if (start_thread(run, name)) return true;
    connection_ = -1;
    return false;
  }

  static void close_connection() {
    if (const int socket = connection_.exchange(-1); socket >= 0) close(socket);
  }

 private:
  static void run() {
    Serve(connection_, request_);
    close_connection();
  }

  static inline constinit std::atomic<int> connection_ = -1;
  static inline constinit protocol::AgentRequest request_;
};

}  // namespace warpsight::agent
