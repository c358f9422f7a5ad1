#include "remote/link/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <optional>

#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"

namespace warpsight::remote {

Endpoint Endpoint::parse(std::string_view text) {
  text = trimmed(text);
  std::string_view host = text;
  std::optional<std::string_view> port;
  if (const std::size_t close = text.find(']'); text.starts_with('[') && close != std::string_view::npos) {
    if (close + 1 == text.size() || text[close + 1] == ':') host = text.substr(1, close - 1);
    if (close + 1 < text.size()) port = text.substr(close + 2);
  } else if (std::ranges::count(text, ':') == 1) {
    host = text.substr(0, text.find(':'));
    port = text.substr(host.size() + 1);
  } else if (!text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos) {
    host = "127.0.0.1";
    port = text;
  }
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view(".-_:%").find(letter) != std::string_view::npos;
  };
  if (host.empty() || host.size() > 253 || host.starts_with('-') || !std::ranges::all_of(host, is_allowed))
    fail("'{}' is not an address; write NAME or NAME:PORT, as in gpu7:{}", text, kUsualPort);
  Endpoint endpoint{std::string(host)};
  if (!port) return endpoint;
  const auto number = parse_number<std::uint16_t>(*port);
  if (!number) fail("'{}' is not a port, which is a number up to 65535", *port);
  endpoint.port = *number;
  return endpoint;
}

std::string Endpoint::text() const {
  return host.find(':') == std::string::npos ? std::format("{}:{}", host, port) : std::format("[{}]:{}", host, port);
}

bool Endpoint::is_loopback() const {
  in_addr address{};
  return host == "localhost" || host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

}  // namespace warpsight::remote
