#include "agent/stacks/native_stack.h"

#include <array>
#include <atomic>

#include "agent/stacks/frame_rules.h"

namespace warpsight::agent {
namespace {

using Base = FrameRule::Base;

// One word an entry, so that threads share it without a lock: the address's high bits, then the rule. A rule that
// outlives its library gives wrong frames, but no read outside the stack.
constexpr unsigned kIndexBits = 13;
constexpr unsigned kRuleBits = 29;
constexpr unsigned kOffsetShift = 3 + arch::kSavedFramePointerBits;
constexpr unsigned kMostOffset = (1 << (kRuleBits - kOffsetShift)) - 1;
constexpr unsigned kMostSaved = (1 << arch::kSavedFramePointerBits) - 1;
// In pairs, as two addresses of a training step would otherwise push each other out in every round.
constinit std::array<std::array<std::atomic<std::uint64_t>, 2>, 1U << kIndexBits> known_rules{};

FrameRule cached_rule(Address instruction) {
  const std::uint64_t tag = instruction >> kIndexBits;
  auto& [newer, older] = known_rules[(instruction ^ tag) % known_rules.size()];
  std::uint64_t word = newer.load(std::memory_order_relaxed);
  if (word >> kRuleBits != tag) word = older.load(std::memory_order_relaxed);
  if (word >> kRuleBits == tag) [[likely]] {
    return {static_cast<Base>(word & 7), static_cast<std::uint32_t>(word >> kOffsetShift & kMostOffset) * 8,
            static_cast<std::uint32_t>(word >> 3 & kMostSaved) * 8};
  }
  const FrameRule rule = find_frame_rule(instruction);
  if ((rule.offset | rule.saved_bp) % 8 == 0 && rule.offset / 8 <= kMostOffset && rule.saved_bp / 8 <= kMostSaved) {
    older = newer.load();
    newer =
        tag << kRuleBits | rule.offset / 8 << kOffsetShift | rule.saved_bp / 8 << 3 | static_cast<unsigned>(rule.base);
  }
  return rule;
}

// The prologue says where the frame pointer should be, unless the function has grown its frame since.
template <typename Memory>
bool recover_frame_pointer(const Memory& memory, Position& position, NativeWalk& walk) {
  constexpr Address kFarthest = 4096;
  const Address expected = position.sp + find_frame_rule(position.instruction).local_size;
  for (Address bp = expected; bp < expected + kFarthest; bp += 8) {
    if (!find_frame_rule(caller_of(memory, bp).instruction).ends_call) continue;
    walk.is_inferred |= bp != expected;
    position.bp = bp;
    return true;
  }
  return false;
}

// Its return address is in the link register. The kernel does not give that of a sleeping thread, so its caller's frame
// record is searched for, and the caller itself is left out.
template <typename Memory>
bool leave_leaf(const Memory& memory, Position& position, const FrameRule& rule, NativeWalk& walk) {
  if (position.link != 0) {
    position = {arch::return_address_in(position.link) - 1, position.sp + rule.offset, position.bp};
    return true;
  }
  if (position.has_bp || !recover_frame_pointer(memory, position, walk)) return false;
  walk.is_inferred = true;
  position = caller_of(memory, position.bp);
  return true;
}

}  // namespace

template <typename Memory>
[[gnu::noinline]] NativeWalk walk_native_stack(const Memory& memory, Position position, std::span<Address> frames,
                                               std::span<Address> slots) {
  NativeWalk walk;
  while (position.instruction + 1 > 4096) {
    frames[walk.count++] = position.instruction;
    if (walk.count == frames.size()) break;
    const FrameRule rule = cached_rule(position.instruction);
    if (rule.base == Base::kSignal) {
      position = interrupted_position(memory, position.sp + arch::kContextInSignalFrame);
      continue;
    }
    const bool is_realigned = rule.base == Base::kRealigned && position.has_bp;
    if (rule.base != Base::kStackPointer && rule.base != Base::kFramePointer && !is_realigned) break;
    if (rule.base == Base::kFramePointer && !position.has_bp && !recover_frame_pointer(memory, position, walk)) break;
    if (arch::kHasLinkRegister && rule.saved_bp == 0) {
      if (!leave_leaf(memory, position, rule, walk)) break;
      continue;
    }
    const Address base = is_realigned                       ? load(memory, position.bp - rule.offset)
                         : rule.base == Base::kFramePointer ? position.bp + rule.offset
                         : position.sp != 0                 ? position.sp + rule.offset
                                                            : position.bp + rule.saved_bp;
    if (base <= position.sp) break;
    if (rule.saved_bp != 0 || is_realigned) {
      position.bp = load(memory, is_realigned ? position.bp : base - rule.saved_bp);
      position.has_bp = true;
    }
    const Address slot = base - (arch::kHasLinkRegister ? rule.saved_bp - 8 : 8);
    position = {arch::return_address_in(load(memory, slot)) - 1, base, position.bp, position.has_bp};
    if (walk.count < slots.size()) slots[walk.count] = slot;
  }
  return walk;
}

template NativeWalk walk_native_stack(const OwnMemory&, Position, std::span<Address>, std::span<Address>);
template NativeWalk walk_native_stack(const MovingMemory&, Position, std::span<Address>, std::span<Address>);

}  // namespace warpsight::agent
