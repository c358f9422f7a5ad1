#include <format>
#include <map>

#include "core/model/fault_kind.h"

namespace warpsight {

std::string_view reason_for(FaultKind kind) {
  switch (kind) {
    case FaultKind::kIllegalAddress: return "a thread used an address that it may not access";
    case FaultKind::kMisalignedAddress: return "a thread used an address that is not a multiple of the access size";
    case FaultKind::kOutOfRangeAddress: return "a thread used an address outside its shared or local memory";
    case FaultKind::kSharedOutOfRange: return "a thread used an address outside its block's shared memory";
    case FaultKind::kLocalOutOfRange: return "a thread used an address outside its local memory";
    case FaultKind::kStackOverflow: return "a thread ran out of stack; cudaLimitStackSize sets how much it has";
    case FaultKind::kIllegalInstruction:
      return "a warp executed an instruction that is invalid, or has invalid operands";
    case FaultKind::kAssert: return "an assertion failed";
    case FaultKind::kTrap: return "a thread executed a trap";
    case FaultKind::kBreakpoint: return "a thread executed a brkpt";
    case FaultKind::kInvalidAddressSpace: return "an instruction was given an address in a space that it cannot use";
    case FaultKind::kInvalidPc: return "a warp jumped to an address that holds no code";
    case FaultKind::kClusterOutOfRange: return "a thread used an address outside another block's shared memory";
    case FaultKind::kClusterBlockNotPresent: return "a thread used a block of its cluster that is not running";
    case FaultKind::kStackCorruption: return "a thread overwrote the canary on its stack";
    case FaultKind::kTensorMemoryAccess: return "a warp used tensor memory that it has not allocated";
    case FaultKind::kTensorMemoryLeak: return "a block ended without freeing its tensor memory";
    case FaultKind::kDriverTooOld: return "the code calls a function that needs a newer driver";
    case FaultKind::kConstantOutOfRange: return "a thread used an address outside constant memory";
    case FaultKind::kMbarrierArrival: return "an mbarrier got more arrivals than it expects, or was locked";
    case FaultKind::kClusterPoison: return "an access within the cluster met an uncorrectable memory error";
    case FaultKind::kOverrun: return "memory just outside a block was written";
    case FaultKind::kUseAfterFree: return "memory was written after it had been freed";
    case FaultKind::kDoubleFree: return "a block was freed a second time";
    case FaultKind::kInvalidFree: return "a free was given a pointer that no allocation had given";
    case FaultKind::kBadCopy: return "a copy or a memset leaves its block";
    case FaultKind::kLeak: return "a block was never freed";
    case FaultKind::kNan: return "a kernel wrote a NaN, and its inputs had none";
    case FaultKind::kInfinity: return "a kernel wrote an infinity, and its inputs had none";
    default: return "the driver reports an exception that this version of warpsight does not know";
  }
}

FaultKind kind_of(ExceptionCode code) {
  switch (raw(code)) {
    case 4:
    case 25:
    case 26:
    case 27:
    case 28: return FaultKind::kIllegalInstruction;
    case 5: return FaultKind::kOutOfRangeAddress;
    case 6: return FaultKind::kMisalignedAddress;
    case 7: return FaultKind::kInvalidAddressSpace;
    case 8:
    case 23:
    case 24: return FaultKind::kInvalidPc;
    case 9:
    case 33:
    case 35: return FaultKind::kStackOverflow;
    case 10:
    case 14:
    case 30: return FaultKind::kIllegalAddress;
    case 12: return FaultKind::kAssert;
    case 17: return FaultKind::kClusterOutOfRange;
    case 18:
    case 34: return FaultKind::kClusterBlockNotPresent;
    case 19: return FaultKind::kStackCorruption;
    case 20: return FaultKind::kTensorMemoryAccess;
    case 21: return FaultKind::kTensorMemoryLeak;
    case 22: return FaultKind::kDriverTooOld;
    case 29: return FaultKind::kConstantOutOfRange;
    case 31: return FaultKind::kMbarrierArrival;
    case 32: return FaultKind::kClusterPoison;
    default: return FaultKind::kUnknown;
  }
}

int cuda_error_of(ExceptionCode code) {
  const FaultKind kind = kind_of(code);
  if (kind == FaultKind::kIllegalAddress || kind == FaultKind::kOutOfRangeAddress) return 700;
  if (kind == FaultKind::kAssert) return 710;
  if (kind == FaultKind::kIllegalInstruction) return 715;
  return kind == FaultKind::kMisalignedAddress ? 716 : 0;
}

std::string cuda_error_text(int error) {
  static const std::map<int, std::string_view> meanings{{214, "an uncorrectable memory error"},
                                                        {220, "an uncorrectable NVLink error"},
                                                        {226, "a contained error in another GPU's memory"},
                                                        {700, "an illegal address"},
                                                        {702, "a kernel that outlasted the watchdog"},
                                                        {710, "a failed device-side assert"},
                                                        {714, "a stack error"},
                                                        {715, "an illegal instruction"},
                                                        {716, "a misaligned address"},
                                                        {717, "an address in the wrong space"},
                                                        {718, "an invalid program counter"},
                                                        {719, "an unspecified launch failure"},
                                                        {721, "a leak of tensor memory"},
                                                        {911, "an error of a device outside CUDA"}};
  const auto meaning = meanings.find(error);
  return std::format("CUDA error {}{}", error, meaning != meanings.end() ? std::format(", {}", meaning->second) : "");
}

LaneMask stopped_after_their_fault(const Warp& warp) {
  if (warp.exception != ExceptionCode::kNone) return kind_of(warp.exception) == FaultKind::kAssert ? warp.faulting : 0;
  return warp.trapped != 0 ? warp.active : 0;
}

}  // namespace warpsight
