#include "ui/dap/framing.h"

#include <algorithm>

#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"

namespace warpsight::dap {
namespace {

constexpr std::string_view kLengthField = "Content-Length:";
constexpr std::string_view kHeaderEnd = "\r\n\r\n";
constexpr std::size_t kLongestHeader = 1024;
constexpr int kDeepestMessage = 64;

std::optional<std::uint64_t> length_in(std::string_view header) {
  for (const std::string_view line : split(header, "\r\n")) {
    if (!line.starts_with(kLengthField)) continue;
    if (const auto length = parse_number<std::uint64_t>(trimmed(line.substr(kLengthField.size())))) return length;
  }
  return std::nullopt;
}

}  // namespace

std::string framed(const Json& message) {
  const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
  return std::format("{} {}{}{}", kLengthField, body.size(), kHeaderEnd, body);
}

bool Framing::find_header() {
  const std::size_t start = unread_.find(kLengthField);
  is_lost_ = start == std::string::npos;
  unread_.erase(0, is_lost_ ? unread_.size() - std::min(unread_.size(), kLengthField.size()) : start);
  return !is_lost_;
}

bool Framing::read_header() {
  const std::size_t end = std::string_view(unread_).substr(0, kLongestHeader).find(kHeaderEnd);
  if (end == std::string::npos && unread_.size() < kLongestHeader) return false;
  const auto length = end != std::string::npos ? length_in(std::string_view(unread_).substr(0, end)) : std::nullopt;
  if (!length) {
    unread_.erase(0, 1);
    is_lost_ = true;
    fail("a message must begin with 'Content-Length: NUMBER' and an empty line, each ending in CR LF");
  }
  unread_.erase(0, end + kHeaderEnd.size());
  if (*length > largest_) {
    to_skip_ = *length;
    fail("the message has {} bytes, and the limit is {}", with_commas(*length), size_text(largest_));
  }
  length_ = length;
  return true;
}

std::optional<std::string> Framing::next() {
  const std::size_t skipped = std::min(to_skip_, unread_.size());
  unread_.erase(0, skipped);
  to_skip_ -= skipped;
  if (is_lost_ && !find_header()) return std::nullopt;
  if (!length_) read_header();
  if (!length_ || unread_.size() < *length_) return std::nullopt;
  std::string body = unread_.substr(0, *length_);
  unread_.erase(0, body.size());
  length_.reset();
  return body;
}

Json parse_message(std::string_view text, std::size_t most_parts) {
  std::size_t parts = 0;
  // Copying a value takes stack for each level, and adding a name takes time for each one before it.
  const auto keep_within_limits = [&](int depth, Json::parse_event_t event, Json&) {
    using enum Json::parse_event_t;
    if (depth > kDeepestMessage) fail("the message is nested more than {} deep", kDeepestMessage);
    if ((event == key || event == object_start || event == array_start) && ++parts > most_parts)
      fail("the message has more than {} names, lists and objects", with_commas(most_parts));
    return true;
  };
  try {
    Json message = Json::parse(text, keep_within_limits);
    if (!message.is_object()) fail("the message is not a JSON object");
    return message;
  } catch (const Json::exception& error) {
    fail("the message is not JSON: {}", std::string_view(error.what()).substr(0, 200));
  }
}

}  // namespace warpsight::dap
