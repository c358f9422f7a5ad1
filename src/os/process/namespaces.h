#pragma once

#include "agent/protocol/socket_address.h"
#include "base/descriptor.h"
#include "os/process/process.h"

// Reaching a process in a container. Pids here are always as the caller sees them.
namespace warpsight {

// `kind` is a name in /proc/PID/ns. True also if that cannot be read.
bool shares_namespace(pid_t pid, std::string_view kind);

// It shares our pids and network, or we have the right to enter its.
bool is_within_reach(pid_t pid);

// The address at which the process itself looks for its "agent" or "engine".
protocol::SocketAddress address_for(std::string_view role, pid_t pid);

// A non-blocking Unix socket in the process's network.
Descriptor socket_beside(pid_t pid, int type);

// Connects as a user that the process knows: in a user namespace of its own, the host's root is nobody.
bool connect_as_known_user(pid_t pid, int socket, const protocol::SocketAddress& address);

// The driver's two sides meet by pid on an abstract socket, so the engine moves in with its target. Its files, and so
// the libcuda that it loads, stay those of the host. The process must have one thread.
class Move {
 public:
  // Before a fork: only a child gets the new pids.
  explicit Move(Process target);

  // In the child. Returns the target's pid from there.
  pid_t finish() const;

 private:
  void become_its_user() const;

  Process target_;
  bool has_other_pids_;
  Descriptor user_namespace_;
};

// The process that `neighbour` knows by `inner_pid`, or 0.
pid_t outer_pid(pid_t neighbour, pid_t inner_pid);

}  // namespace warpsight
