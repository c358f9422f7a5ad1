#include "agent/attach/monitor_call.h"

#include <cerrno>
#include <tuple>

#include "agent/protocol/socket_address.h"

namespace warpsight::agent {
namespace {

void knock(uid_t user) {
  const protocol::SocketAddress address = protocol::monitor_address(user);
  const int control_socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (control_socket < 0) return;
  std::ignore = connect(control_socket, address.get(), address.length);  // It fails when no monitor runs.
  close(control_socket);
}

}  // namespace

void call_monitor() {
  const int saved = errno;
  knock(geteuid());
  if (geteuid() != 0) knock(0);
  errno = saved;
}

}  // namespace warpsight::agent
