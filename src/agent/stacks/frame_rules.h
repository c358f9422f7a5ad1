#pragma once

#include "agent/support/memory.h"

// Reads the .eh_frame of loaded libraries, as far as walking a stack needs it.
namespace warpsight::agent {

// How to get from an instruction to its caller. The frame's base is the stack pointer before the call.
struct FrameRule {
  enum class Base : std::uint8_t { kUnknown, kStackPointer, kFramePointer, kSignal, kOutermost, kRealigned };
  Base base = Base::kUnknown;
  std::uint32_t offset =
      0;  // From that register to the base. In a realigned frame, how far below rbp the base is kept.
  std::uint32_t saved_bp = 0;    // How far below the base the caller's rbp is; 0 if it is still in the register.
  std::uint32_t local_size = 0;  // With a frame pointer: how far below it the prologue puts the stack pointer.
  bool ends_call = false;        // The address is the last byte of what looks like a call instruction.
};

FrameRule find_frame_rule(Address instruction);

}  // namespace warpsight::agent
