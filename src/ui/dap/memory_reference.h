#pragma once

#include "core/debugger/debuggee.h"

namespace warpsight::dap {

// "0x7f00" is a generic address as the focused thread sees it. "0x400@shared:2" is in a space of one of `owners`.
struct MemoryReference {
  std::uint64_t address = 0;
  Space space = Space::kGeneric;
  std::optional<ThreadId> owner;

  static MemoryReference parse(std::string_view text, const std::vector<ThreadId>& owners);
  std::string text(std::vector<ThreadId>& owners) const;
};

// In hex after "0x", and else in decimal. Fails for anything else.
std::uint64_t address_in(std::string_view text);

std::string to_base64(ByteView bytes);
Bytes from_base64(std::string_view text);

}  // namespace warpsight::dap
