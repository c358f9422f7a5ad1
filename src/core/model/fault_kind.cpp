#include <format>
#include <map>

#include "core/model/fault_kind.h"

namespace warpsight {

FaultKind kind_of(ExceptionCode code) {
  switch (raw(code)) {
    case 4:
    case 25:
    case 26:
    case 27:
    case 28: return kIllegalInstruction;
    case 5: return kOutOfRange;
    case 6: return kMisalignedAddress;
    case 7: return {"invalid-address-space", "an instruction was given an address in a space that it cannot use"};
    case 8:
    case 23:
    case 24: return {"invalid-pc", "a warp jumped to an address that holds no code"};
    case 9:
    case 33:
    case 35: return kStackOverflow;
    case 10:
    case 14:
    case 30: return kIllegalAddress;
    case 12: return kAssert;
    case 17: return {"cluster-out-of-range", "a thread used an address outside another block's shared memory"};
    case 18:
    case 34: return {"cluster-block-not-present", "a thread used a block of its cluster that is not running"};
    case 19: return {"stack-corruption", "a thread overwrote the canary on its stack"};
    case 20: return {"tensor-memory-access", "a warp used tensor memory that it has not allocated"};
    case 21: return {"tensor-memory-leak", "a block ended without freeing its tensor memory"};
    case 22: return {"driver-too-old", "the code calls a function that needs a newer driver"};
    case 29: return {"constant-out-of-range", "a thread used an address outside constant memory"};
    case 31: return {"mbarrier-arrival", "an mbarrier got more arrivals than it expects, or was locked"};
    case 32: return {"cluster-poison", "an access within the cluster met an uncorrectable memory error"};
    default: return {"unknown", "the driver reports an exception that this version of warpsight does not know"};
  }
}

int cuda_error_of(ExceptionCode code) {
  const FaultKind kind = kind_of(code);
  if (kind == kIllegalAddress || kind == kOutOfRange) return 700;
  if (kind == kAssert) return 710;
  if (kind == kIllegalInstruction) return 715;
  return kind == kMisalignedAddress ? 716 : 0;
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
  if (warp.exception != ExceptionCode::kNone) return kind_of(warp.exception) == kAssert ? warp.faulting : 0;
  return warp.trapped != 0 ? warp.active : 0;
}

}  // namespace warpsight
