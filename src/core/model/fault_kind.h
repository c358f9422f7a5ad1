#pragma once

#include <string_view>

#include "core/model/gpu_state.h"

namespace warpsight {

struct FaultKind {
  std::string_view name;  // Stable: scripts match on it.
  std::string_view reason;

  bool operator==(const FaultKind& other) const { return name == other.name; }
};

inline constexpr FaultKind kIllegalAddress{"illegal-address", "a thread used an address that it may not access"};
inline constexpr FaultKind kMisalignedAddress{"misaligned-address",
                                              "a thread used an address that is not a multiple of the access size"};
inline constexpr FaultKind kOutOfRange{"out-of-range-address",
                                       "a thread used an address outside its shared or local memory"};
inline constexpr FaultKind kSharedOutOfRange{"shared-out-of-range",
                                             "a thread used an address outside its block's shared memory"};
inline constexpr FaultKind kLocalOutOfRange{"local-out-of-range", "a thread used an address outside its local memory"};
inline constexpr FaultKind kStackOverflow{"stack-overflow",
                                          "a thread ran out of stack; cudaLimitStackSize sets how much it has"};
inline constexpr FaultKind kIllegalInstruction{
    "illegal-instruction", "a warp executed an instruction that is invalid, or has invalid operands"};
inline constexpr FaultKind kAssert{"assert", "an assertion failed"};
inline constexpr FaultKind kTrap{"trap", "a thread executed a trap"};
inline constexpr FaultKind kTrapOrBreakpoint{"trap",
                                             "a thread executed a trap or a brkpt; only -lineinfo tells them apart"};
inline constexpr FaultKind kBrkpt{"breakpoint", "a thread executed a brkpt"};

// What the code alone says. The faulting instruction can narrow kOutOfRange down.
FaultKind kind_of(ExceptionCode code);

// The CUresult that the exception gives a program, where that is known and is not the general 719; else 0.
int cuda_error_of(ExceptionCode code);

// "CUDA error 710, a failed device-side assert"
std::string cuda_error_text(int error);

// The lanes that asserted or trapped. Unlike other faults, these stop at once, on the next instruction.
LaneMask stopped_after_their_fault(const Warp& warp);

}  // namespace warpsight
