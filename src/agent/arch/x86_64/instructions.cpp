#include "agent/arch/instructions.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

namespace warpsight::agent::arch {

// The N of "sub rsp, N".
std::uint32_t reserved_bytes(Address prologue, Address end) {
  const std::string_view code(pointer_to<char>(prologue), std::min<Address>(end - prologue, 96));
  for (std::size_t at = 0; at + 4 <= code.size(); at++) {
    const std::string_view rest(code.data() + at, code.size() - at);
    if (rest.starts_with("\x48\x83\xec") || rest.starts_with("\x48\x83\xc4\x80"))
      return load<std::uint8_t>(OwnMemory(), prologue + at + 3);
    if (rest.starts_with("\x48\x81\xec") && rest.size() >= 7)
      return load<std::uint32_t>(OwnMemory(), prologue + at + 3);
  }
  return 0;
}

bool ends_call(Address function, Address last_byte) {
  const auto byte = [&](Address back) {
    return back <= last_byte - function ? load<std::uint8_t>(OwnMemory(), last_byte - back) : 0;
  };
  const auto is_indirect = [&](Address back) { return byte(back) == 0xff && (byte(back - 1) & 0x38) == 0x10; };
  return byte(4) == 0xe8 || std::ranges::any_of(std::array<Address, 5>{1, 2, 3, 5, 6}, is_indirect);
}

void** dispatch_slot(const void* stub) {
  constexpr std::string_view kShutDownMark("\x00\xba\x1c\x32", 4);  // The operand of "cmp [rip + N], 0x321cba00".
  constexpr std::string_view kCall = "\xff\x15";                    // call [rip + N]
  constexpr std::size_t kLatestMark = 32;
  const std::string_view code(static_cast<const char*>(stub), 96);
  const std::size_t mark = code.find(kShutDownMark);
  const std::size_t call = code.find(kCall, mark);
  if (mark > kLatestMark || call == std::string_view::npos) return nullptr;
  const Address operand = address_of(stub) + call + kCall.size();
  return pointer_to<void*>(operand + 4 + load<std::int32_t>(OwnMemory(), operand));
}

const std::intptr_t kJumpReach = 2000 << 20;

void write_far_jump(std::uint8_t* stub, void (*target)()) {
  const std::array<std::uint64_t, 2> jump_through_next_word{0x0000'0002'25ff, reinterpret_cast<std::uint64_t>(target)};
  std::memcpy(stub, jump_through_next_word.data(), sizeof jump_through_next_word);
}

void write_near_jump(std::uint8_t* function, const std::uint8_t* stub) {
  constexpr std::uint64_t kJump = 0xe9;
  const std::atomic_ref start(*reinterpret_cast<std::uint64_t*>(function));
  start = (start >> 40 << 40) | (std::uint64_t{static_cast<std::uint32_t>(stub - (function + 5))} << 8) | kJump;
}

}  // namespace warpsight::agent::arch
