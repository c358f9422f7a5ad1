#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdio>

namespace warpsight::protocol {

// An abstract socket name, so that it depends on no folder and goes away with its owner.
struct SocketAddress {
  sockaddr_un name{};
  socklen_t length = 0;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }
};

// `role` is "agent" or "engine". Containers that share a network may share pids, so the name has the pid namespace, as
// /proc/PID/ns/pid spells it, and the pid that the process has in there.
inline SocketAddress address_in(const char* pid_namespace, const char* role, pid_t pid) {
  SocketAddress address;
  address.name.sun_family = AF_UNIX;
  const int length = std::snprintf(address.name.sun_path + 1, sizeof address.name.sun_path - 1, "warpsight/%s/%s/%d",
                                   role, pid_namespace, pid);
  address.length = offsetof(sockaddr_un, sun_path) + 1 + length;
  return address;
}

// For a process in the caller's own pid namespace.
inline SocketAddress address_of(const char* role, pid_t pid) {
  std::array<char, 40> pid_namespace{};
  if (readlink("/proc/self/ns/pid", pid_namespace.data(), pid_namespace.size() - 1) < 0) pid_namespace.fill(0);
  return address_in(pid_namespace.data(), role, pid);
}

inline SocketAddress monitor_address(uid_t user) { return address_of("monitor", static_cast<pid_t>(user)); }

inline SocketAddress turn_address(unsigned pci_bus, unsigned pci_slot) {
  return address_in("pci", "turn", static_cast<pid_t>((pci_bus << 8) | pci_slot));
}

// The other end of a connection; the user is -1 if the system does not say.
inline ucred peer_of(int socket) {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace warpsight::protocol
