#pragma once

#include <cudadebugger.h>

#include <map>
#include <ranges>

#include "core/model/gpu_state.h"

// Writes what getDeviceInfo answers, with the sizes that driver 580 announces.
namespace standin {

inline CuDim3 to_driver(warpsight::Dim3 value) { return {value.x, value.y, value.z}; }

inline CUDBGDeviceInfoSizes device_info_sizes() {
  return {4'092'608, 8, {24, 24, 24}, 20, {8}, 44, {4, 0, 4, 8, 12, 12, 12, 4}, 8, {}};
}

inline void encode_warp(warpsight::Bytes& out, const warpsight::Warp& warp) {
  using namespace warpsight;
  const bool has_exception = warp.exception != ExceptionCode::kNone;
  const bool has_pc = warp.error_pc != kNoAddress;
  const std::uint32_t flags = (has_exception ? 1U << CUDBG_WARP_ATTRIBUTE_EXCEPTION : 0) |
                              (has_pc ? 1U << CUDBG_WARP_ATTRIBUTE_ERRORPC : 0) |
                              1U << CUDBG_WARP_ATTRIBUTE_IN_SYSCALL_LANES;
  append(out, bytes_of(CUDBGWarpInfo{raw(warp.grid), to_driver(warp.block_idx), to_driver(warp.first_thread),
                                     warp.valid, warp.active, flags}));
  if (has_exception) append(out, bytes_of(warp.exception));
  if (has_pc) append(out, bytes_of(warp.error_pc));
  append(out, bytes_of(LaneMask{0}));
  for (const std::uint32_t lane : SetBits(warp.valid)) append(out, bytes_of(warp.pcs[lane]));
}

inline warpsight::Bytes encode_device_info(const std::vector<warpsight::Warp>& warps) {
  using namespace warpsight;
  std::map<std::uint32_t, std::map<std::uint32_t, const Warp*>> sms;
  std::array<std::uint8_t, 24> active{};
  for (const Warp& warp : warps) {
    sms[warp.ref.sm][warp.ref.slot] = &warp;
    active.at(warp.ref.sm / 8) |= 1U << (warp.ref.sm % 8);
  }
  Bytes out;
  out.reserve(4096);
  append(out, bytes_of(CUDBGDeviceInfo{CUDBG_RESPONSE_TYPE_FULL, 1U << CUDBG_DEVICE_ATTRIBUTE_SM_ACTIVE_MASK}));
  append(out, active);
  for (const auto& slots : std::views::values(sms)) {
    CUDBGSMInfo info{};
    for (const auto& [slot, warp] : slots) {
      info.warpValidMask |= std::uint64_t{1} << slot;
      info.warpBrokenMask |= warp->trapped << slot;
    }
    append(out, bytes_of(info));
    for (const Warp* warp : std::views::values(slots)) encode_warp(out, *warp);
  }
  return out;
}

}  // namespace standin
