#include "core/analysis/warp_map.h"

namespace warpsight {

std::string warp_map(const Device& device, const WarpGroups& groups) {
  // A damaged dump can claim any shape.
  constexpr std::uint64_t kMostSlots = 1 << 18;
  const std::uint64_t stride = std::uint64_t{device.shape.warps_per_sm} + 1;
  if (device.shape.sms == 0 || stride * device.shape.sms > kMostSlots) return {};
  std::string map(stride * device.shape.sms - 1, kEmptyMark);
  for (std::size_t at = stride - 1; at < map.size(); at += stride) map[at] = '/';
  for (const Warp& warp : device.warps) {
    const auto group = groups.find(&warp);
    if (group == groups.end() || warp.ref.sm >= device.shape.sms || warp.ref.slot >= device.shape.warps_per_sm)
      continue;
    map[warp.ref.sm * stride + warp.ref.slot] = warp.has_fault() ? kFaultMark : group_mark(group->second);
  }
  return map;
}

}  // namespace warpsight
