#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/failure.h"

namespace warpsight::remote {

// On the wire: the kind, the body's length as four bytes with the lowest first, and the body.
struct Message {
  char kind = 0;
  std::string body;

  bool operator==(const Message&) const = default;
};

constexpr std::size_t kLargestMessage = 4 << 20;

std::string encoded(char kind, std::string_view body = {});
void send_message(int fd, char kind, std::string_view body = {});

// A body of several texts, each ended by a NUL. Unlike JSON, it keeps names that are not UTF-8.
std::string joined_fields(std::span<const std::string> fields);
// Fails if there are fewer than `least`.
std::vector<std::string> fields_of(std::string_view body, std::size_t least);
// Fails unless all of `field` is a number.
std::int64_t number_field(std::string_view field);

class MessageReader {
 public:
  struct Silence : Failure {
    using Failure::Failure;
  };

  explicit MessageReader(int fd, std::size_t largest = kLargestMessage) : fd_(fd), largest_(largest) {}

  // Reads once. False at the end of the stream.
  bool fill();
  // Null until a whole message has been read. Fails as soon as one is known to be over the limit.
  std::optional<Message> take();
  // Waits for both. Null at the end of the stream; throws Silence at the deadline.
  std::optional<Message> next(Deadline deadline = Deadline::max());

  bool has_unread() const { return taken_ < buffer_.size(); }
  void set_limit(std::size_t largest) { largest_ = largest; }
  int descriptor() const { return fd_; }

 private:
  int fd_;
  std::size_t largest_;
  std::string buffer_;
  std::size_t taken_ = 0;
};

}  // namespace warpsight::remote
