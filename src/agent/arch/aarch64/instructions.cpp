#include "agent/arch/instructions.h"

#include <array>
#include <atomic>

namespace warpsight::agent::arch {

// Without this, a sleeping thread's frame record is searched for.
std::uint32_t reserved_bytes(Address, Address) { return 0; }

bool ends_call(Address function, Address last_byte) {
  if (last_byte % 4 != 3 || last_byte - function < 3) return false;
  const auto instruction = load<std::uint32_t>(OwnMemory(), last_byte - 3);
  return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfffffc1f) == 0xd63f0000;  // bl, blr
}

// The shape of the Arm driver's stubs is not known.
void** dispatch_slot(const void*) { return nullptr; }

const std::intptr_t kJumpReach = 120 << 20;

void write_far_jump(std::uint8_t* stub, void (*target)()) {
  constexpr std::uint64_t kJumpThroughNextWord = 0xd61f0200'58000050;  // ldr x16, .+8; br x16
  const std::array code{kJumpThroughNextWord, reinterpret_cast<std::uint64_t>(target)};
  std::memcpy(stub, code.data(), sizeof code);
  __builtin___clear_cache(stub, stub + sizeof code);
}

void write_near_jump(std::uint8_t* function, const std::uint8_t* stub) {
  constexpr std::uint32_t kBranch = 0x14000000;
  constexpr std::uint32_t kLandingPad = 0xd503245f;  // bti c, which an indirect call must find in its place.
  auto* start = reinterpret_cast<std::uint32_t*>(function);
  start += *start == kLandingPad ? 1 : 0;
  const std::intptr_t words = (stub - reinterpret_cast<std::uint8_t*>(start)) / 4;
  std::atomic_ref(*start).store(kBranch | (static_cast<std::uint32_t>(words) & 0x03ffffff));
  __builtin___clear_cache(start, start + 1);
}

}  // namespace warpsight::agent::arch
