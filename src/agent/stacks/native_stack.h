#pragma once

#include <span>

#include "agent/arch/processor.h"
#include "agent/support/memory.h"

namespace warpsight::agent {

struct Position {
  Address instruction = 0;  // Any of its bytes.
  Address sp = 0;  // With a link register, a frame pointer does not give that of the caller, and this is then 0.
  Address bp = 0;
  bool has_bp = true;  // The kernel does not give that of a sleeping thread.
  Address link = 0;    // The link register, where there is one and it is known.
};

// Where the caller stands, given the address of a frame that keeps a frame pointer.
template <typename Memory>
Position caller_of(const Memory& memory, Address frame) {
  return {arch::return_address_in(load(memory, frame + 8)) - 1, arch::kHasLinkRegister ? 0 : frame + 16,
          load(memory, frame)};
}

// Where a signal interrupted its thread, given the address of the handler's ucontext_t.
template <typename Memory>
Position interrupted_position(const Memory& memory, Address context) {
  return {load(memory, context + arch::kSavedInstruction), load(memory, context + arch::kSavedStackPointer),
          load(memory, context + arch::kSavedFramePointer), true,
          arch::kHasLinkRegister ? load(memory, context + arch::kSavedLinkRegister) : 0};
}

struct NativeWalk {
  std::size_t count = 0;
  bool is_inferred = false;  // A frame's size was unknown, and its caller was searched for.
};

// Fills `frames` with an address in each frame's instruction, innermost first. `slots` gets where on the stack the
// first few were found, but for the first.
template <typename Memory>
NativeWalk walk_native_stack(const Memory& memory, Position position, std::span<Address> frames,
                             std::span<Address> slots = {});

}  // namespace warpsight::agent
