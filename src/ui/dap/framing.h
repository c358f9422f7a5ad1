#pragma once

#include <optional>
#include <string>

#include "base/json_text.h"

namespace warpsight::dap {

constexpr std::size_t kLargestRequest = 4 << 20;

std::string framed(const Json& message);

// Cuts a stream of bytes into messages, and finds the next one after damage.
class Framing {
 public:
  explicit Framing(std::size_t largest) : largest_(largest) {}

  void add(std::string_view bytes) { unread_ += bytes; }
  // Null until a whole message has come. Fails once for each damaged one.
  std::optional<std::string> next();

 private:
  bool find_header();
  bool read_header();

  std::size_t largest_;
  std::string unread_;
  std::optional<std::size_t> length_;
  std::uint64_t to_skip_ = 0;
  bool is_lost_ = false;
};

// Fails unless it is a JSON object of modest depth with at most `most_parts` names, lists and objects.
Json parse_message(std::string_view text, std::size_t most_parts);

}  // namespace warpsight::dap
