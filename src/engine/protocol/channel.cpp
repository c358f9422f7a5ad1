#include "engine/protocol/channel.h"

#include <poll.h>

#include "base/byte_reader.h"
#include "os/process/namespaces.h"

#include <algorithm>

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
  // A request goes in one piece, so that a client that is stopped meanwhile cannot keep the engine waiting for the
  // rest.
  constexpr std::size_t kWithTheSize = 64 << 10;
  const ByteView start = message.first(std::min(message.size(), kWithTheSize));
  Bytes first(sizeof(std::uint64_t) + start.size());
  std::ranges::copy(start, std::ranges::copy(bytes_of(std::uint64_t{message.size()}), first.begin()).out);
  return send_all(first, deadline) && send_all(message.subspan(start.size()), deadline);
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
  const protocol::SocketAddress address = address_for("engine", pid);
  Descriptor listener = socket_beside(pid, SOCK_STREAM);
  if (bind(listener.get(), address.get(), address.length) != 0 || listen(listener.get(), 64) != 0) return {};
  return listener;
}

}  // namespace warpsight
