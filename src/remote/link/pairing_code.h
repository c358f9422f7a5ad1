#pragma once

#include <string>
#include <string_view>

namespace warpsight::remote {

// What the user carries from the target to the client.
struct PairingCode {
  static constexpr std::size_t kPinSize = 16;
  static constexpr std::size_t kSecretSize = 12;

  std::string pin;  // The start of the SHA-256 of the target's certificate.
  std::string secret;

  static PairingCode for_target(std::string_view fingerprint);
  // Forgives case, spaces, any dashes, quotes and look-alike letters. A checksum catches other slips.
  static PairingCode parse(std::string_view text);
  std::string text() const;

  bool operator==(const PairingCode&) const = default;
};

}  // namespace warpsight::remote
