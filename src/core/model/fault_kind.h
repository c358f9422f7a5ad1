#pragma once

#include <string_view>

#include "base/named_enum.h"
#include "core/model/gpu_state.h"

namespace warpsight {

// The names are stable: scripts match on them.
enum class FaultKind : std::uint8_t {
  kIllegalAddress,
  kMisalignedAddress,
  kOutOfRangeAddress,
  kSharedOutOfRange,
  kLocalOutOfRange,
  kStackOverflow,
  kIllegalInstruction,
  kAssert,
  kTrap,
  kBreakpoint,
  kInvalidAddressSpace,
  kInvalidPc,
  kClusterOutOfRange,
  kClusterBlockNotPresent,
  kStackCorruption,
  kTensorMemoryAccess,
  kTensorMemoryLeak,
  kDriverTooOld,
  kConstantOutOfRange,
  kMbarrierArrival,
  kClusterPoison,
  // From --check.
  kOverrun,
  kUseAfterFree,
  kDoubleFree,
  kInvalidFree,
  kBadCopy,
  kLeak,
  kNan,
  kInfinity,
  kUnknown
};
constexpr auto names_of(FaultKind) {
  return enum_names("illegal-address", "misaligned-address", "out-of-range-address", "shared-out-of-range",
                    "local-out-of-range", "stack-overflow", "illegal-instruction", "assert", "trap", "breakpoint",
                    "invalid-address-space", "invalid-pc", "cluster-out-of-range", "cluster-block-not-present",
                    "stack-corruption", "tensor-memory-access", "tensor-memory-leak", "driver-too-old",
                    "constant-out-of-range", "mbarrier-arrival", "cluster-poison", "overrun", "use-after-free",
                    "double-free", "invalid-free", "bad-copy", "leak", "nan", "infinity", "unknown");
}

// "an assertion failed"
std::string_view reason_for(FaultKind kind);

// What the code alone says. The faulting instruction can narrow kOutOfRangeAddress down.
FaultKind kind_of(ExceptionCode code);

// The CUresult that the exception gives a program, where that is known and is not the general 719; else 0.
int cuda_error_of(ExceptionCode code);

// "CUDA error 710, a failed device-side assert"
std::string cuda_error_text(int error);

// The lanes that asserted or trapped. Unlike other faults, these stop at once, on the next instruction.
LaneMask stopped_after_their_fault(const Warp& warp);

}  // namespace warpsight
