#include "remote/link/pairing_code.h"

#include "base/failure.h"
#include "base/numbers.h"
#include "remote/link/crypto.h"

namespace warpsight::remote {
namespace {

constexpr std::string_view kDigits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";  // Crockford's base 32.
constexpr std::size_t kChecksumSize = 2;
constexpr std::size_t kDigitCount = (PairingCode::kPinSize + PairingCode::kSecretSize + kChecksumSize) * 8 / 5;
constexpr std::size_t kDigitsInGroup = 6;

std::string regrouped(std::string_view values, int from_bits, int to_bits) {
  std::string result;
  std::uint32_t pending = 0;
  int bits = 0;
  for (const unsigned char value : values) {
    pending = pending << from_bits | value;
    for (bits += from_bits; bits >= to_bits; bits -= to_bits)
      result += static_cast<char>(pending >> (bits - to_bits) & ((1U << to_bits) - 1));
  }
  return result;
}

std::string with_checksum(const PairingCode& code) {
  const std::string bytes = code.pin + code.secret;
  return bytes + sha256(bytes).substr(0, kChecksumSize);
}

}  // namespace

PairingCode PairingCode::for_target(std::string_view fingerprint) {
  PairingCode code{{}, random_bytes(kSecretSize)};
  for (std::size_t at = 0; at < kPinSize; at++)
    code.pin += static_cast<char>(leading_number<int>(fingerprint.substr(2 * at, 2), 16));
  return code;
}

PairingCode PairingCode::parse(std::string_view text) {
  std::string values;
  for (const unsigned char typed : text) {
    if (typed >= 0x80 || std::isalnum(typed) == 0) continue;
    const auto letter = static_cast<char>(std::toupper(typed));
    const std::size_t value = letter == 'O' ? 0 : letter == 'I' || letter == 'L' ? 1 : kDigits.find(letter);
    if (value == std::string_view::npos) fail("the code has a slip: no code has the letter {}", letter);
    values += static_cast<char>(value);
  }
  if (values.size() != kDigitCount)
    fail("the code has {} letters and digits, not {}; copy all of it from 'warpsight pair' on the target",
         values.size(), kDigitCount);
  const std::string bytes = regrouped(values, 5, 8);
  PairingCode code{bytes.substr(0, kPinSize), bytes.substr(kPinSize, kSecretSize)};
  if (with_checksum(code) != bytes) fail("the code has a slip; it has not been used up, so enter it again");
  return code;
}

std::string PairingCode::text() const {
  std::string text;
  for (std::size_t count = 0; const char value : regrouped(with_checksum(*this), 8, 5)) {
    if (count > 0 && count % kDigitsInGroup == 0) text += '-';
    text += kDigits[value];
    count++;
  }
  return text;
}

}  // namespace warpsight::remote
