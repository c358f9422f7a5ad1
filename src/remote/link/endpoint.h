#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warpsight::remote {

constexpr std::uint16_t kUsualPort = 7471;

struct Endpoint {
  std::string host;
  std::uint16_t port = kUsualPort;

  // Reads HOST, HOST:PORT, an IPv6 address with or without brackets, [ADDRESS]:PORT, or a port alone for loopback.
  static Endpoint parse(std::string_view text);
  std::string text() const;
  bool is_loopback() const;
  bool is_everywhere() const { return host == "0.0.0.0" || host == "::"; }

  bool operator==(const Endpoint&) const = default;
};

}  // namespace warpsight::remote
