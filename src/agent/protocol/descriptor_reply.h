#pragma once

#include <sys/socket.h>

#include <cstring>

#include "agent/protocol/messages.h"

// A reply that carries a file descriptor.
namespace warpsight::protocol {

// With a `file` of -1 it is a refusal.
inline void send_descriptor(int connection, int file) {
  AgentReply reply{.refusal = file >= 0 ? Refusal::kNone : Refusal::kNotNow};
  iovec body{&reply, sizeof reply};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
  msghdr message{nullptr, 0, &body, 1, control.data(), file >= 0 ? control.size() : 0, 0};
  if (cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
    *rights = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  }
  sendmsg(connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// -1 if the reply has none.
inline int receive_descriptor(int connection) {
  AgentReply reply;
  iovec body{&reply, sizeof reply};
  int file = -1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
  msghdr message{nullptr, 0, &body, 1, control.data(), control.size(), 0};
  const cmsghdr* rights = recvmsg(connection, &message, MSG_CMSG_CLOEXEC) > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) std::memcpy(&file, CMSG_DATA(rights), sizeof file);
  return file;
}

}  // namespace warpsight::protocol
