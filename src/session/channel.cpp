#include "session/channel.h"

#include <poll.h>

#include "base/byte_reader.h"
#include "host/namespaces.h"

namespace warpsight {

bool Channel::send_all(ByteView bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && (errno != EAGAIN || !wait_until_ready(socket_.get(), POLLOUT, deadline))) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

bool Channel::receive_all(std::span<std::uint8_t> bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && (errno != EAGAIN || !wait_until_ready(socket_.get(), POLLIN, deadline))))
      return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

bool Channel::send(ByteView message, Deadline deadline) {
  return send_all(bytes_of(std::uint64_t{message.size()}), deadline) && send_all(message, deadline);
}

std::optional<Bytes> Channel::receive(Deadline deadline, std::uint64_t largest) {
  Bytes message(sizeof(std::uint64_t));
  if (!receive_all(message, deadline)) return std::nullopt;
  const auto size = ByteReader(message, "a message").read<std::uint64_t>();
  if (size > largest) return std::nullopt;
  message.resize(size);
  if (!receive_all(message, deadline)) return std::nullopt;
  return message;
}

Descriptor listen_as_engine(pid_t pid) {
  const protocol::Address address = address_for("engine", pid);
  Descriptor listener = socket_beside(pid, SOCK_STREAM);
  if (bind(listener.get(), address.get(), address.length) != 0 || listen(listener.get(), 64) != 0) return {};
  return listener;
}

}  // namespace warpsight
