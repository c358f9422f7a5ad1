#include "ui/dap/memory_reference.h"

#include <algorithm>

#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"

namespace warpsight::dap {
namespace {

constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

std::uint64_t address_in(std::string_view text) {
  const auto address = parse_hex(text) ? parse_hex(text) : parse_number<std::uint64_t>(text);
  if (!address) fail("'{}' is not an address", printable(text.substr(0, 60)));
  return *address;
}

MemoryReference MemoryReference::parse(std::string_view text, const std::vector<ThreadId>& owners) {
  const std::vector<std::string_view> parts = split(text, "@:");
  if (parts.size() != 3) return {address_in(text), Space::kGeneric, std::nullopt};
  const auto* const space = std::ranges::find(kSpaceNames, parts[1]);
  const std::uint64_t owner = address_in(parts[2]);
  if (space == kSpaceNames.end() || owner >= owners.size()) fail("this session gave no such memory reference");
  return {address_in(parts[0]), static_cast<Space>(space - kSpaceNames.begin()), owners[owner]};
}

std::string MemoryReference::text(std::vector<ThreadId>& owners) const {
  if (!owner) return std::format("{:#x}", address);
  const std::size_t index = std::ranges::find(owners, *owner) - owners.begin();
  if (index == owners.size()) owners.push_back(*owner);
  return std::format("{:#x}@{}:{}", address, kSpaceNames.at(raw(space)), index);
}

std::string to_base64(ByteView bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(bytes.size() - at, 3);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < 3; i++) group = group << 8 | (i < count ? bytes[at + i] : 0);
    for (std::size_t i = 0; i < 4; i++) text += i <= count ? kBase64Digits[group >> (18 - (6 * i)) & 63] : '=';
  }
  return text;
}

Bytes from_base64(std::string_view text) {
  Bytes bytes;
  std::uint32_t bits = 0;
  std::uint32_t count = 0;
  for (const char letter : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t digit = kBase64Digits.find(letter);
    if (digit == std::string_view::npos) fail("'data' is not base64");
    bits = bits << 6 | digit;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes.push_back(static_cast<std::uint8_t>(bits >> count));
  }
  if (count == 6) fail("'data' is not base64");
  return bytes;
}

}  // namespace warpsight::dap
