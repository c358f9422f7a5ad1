#include "remote/link/messages.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/numbers.h"
#include "base/text.h"

namespace warpsight::remote {
namespace {

constexpr std::size_t kHeaderSize = 1 + sizeof(std::uint32_t);

}  // namespace

std::string encoded(char kind, std::string_view body) {
  const auto length = static_cast<std::uint32_t>(body.size());
  return std::string(1, kind).append(as_text(bytes_of(length))).append(body);
}

void send_message(int fd, char kind, std::string_view body) {
  write_all(fd, bytes_in(encoded(kind, body)), "to the other side");
}

std::string joined_fields(std::span<const std::string> fields) {
  std::string body;
  for (const std::string& field : fields) body.append(field).push_back('\0');
  return body;
}

std::vector<std::string> fields_of(std::string_view body, std::size_t least) {
  std::vector<std::string> fields;
  for (std::size_t end = 0; (end = body.find('\0')) != std::string_view::npos; body.remove_prefix(end + 1))
    fields.emplace_back(body.substr(0, end));
  if (!body.empty() || fields.size() < least) fail("a message from the other side is malformed");
  return fields;
}

std::int64_t number_field(std::string_view field) {
  const auto number = parse_number<std::int64_t>(field);
  if (!number) fail("a message from the other side has a malformed number");
  return *number;
}

bool MessageReader::fill() {
  std::array<char, 65536> chunk;
  const ssize_t count = read(fd_, chunk.data(), chunk.size());
  if (count <= 0) return count < 0 && (errno == EINTR || errno == EAGAIN);
  buffer_.erase(0, std::exchange(taken_, 0)).append(chunk.data(), count);
  return true;
}

std::optional<Message> MessageReader::take() {
  const std::string_view rest = std::string_view(buffer_).substr(taken_);
  if (rest.size() < kHeaderSize) return std::nullopt;
  std::uint32_t length = 0;
  std::memcpy(&length, rest.data() + 1, sizeof length);
  if (length > largest_) fail("a message from the other side is over the limit of {}", size_text(largest_));
  if (rest.size() - kHeaderSize < length) return std::nullopt;
  taken_ += kHeaderSize + length;
  return Message{rest.front(), std::string(rest.substr(kHeaderSize, length))};
}

std::optional<Message> MessageReader::next(Deadline deadline) {
  while (true) {
    if (std::optional<Message> message = take()) return message;
    if (!wait_until_ready(fd_, POLLIN, deadline)) throw Silence("the other side is silent");
    if (!fill()) return std::nullopt;
  }
}

}  // namespace warpsight::remote
