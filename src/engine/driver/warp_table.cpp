#include "engine/driver/warp_table.h"

#include <ranges>

#include "engine/driver/debugger_api.h"

namespace warpsight {
namespace {

// The optional fields after a record: one for each set flag, with the sizes that the driver announced.
class Attributes {
 public:
  Attributes(ByteReader& reader, std::uint32_t flags, const void* packed_sizes) {
    std::array<std::uint32_t, 32> sizes{};
    std::memcpy(sizes.data(), packed_sizes, sizeof sizes);
    for (const std::uint32_t attribute : SetBits(flags)) fields_[attribute] = reader.take(sizes[attribute]);
  }

  template <typename T>
  T get(std::uint32_t attribute, T if_absent) const {
    const ByteView field = fields_[attribute];
    return field.empty() ? if_absent : ByteReader(field, "the driver's warp list").read_versioned<T>(field.size());
  }

  bool has_bit(std::uint32_t attribute, std::uint32_t bit, bool if_absent) const {
    const ByteView field = fields_[attribute];
    return bit / 8 < field.size() ? (field[bit / 8] >> (bit % 8) & 1) != 0 : if_absent;
  }

 private:
  std::array<ByteView, 32> fields_;
};

}  // namespace

void WarpTable::apply(ByteView response) {
  ByteReader reader(response, "the driver's warp list");
  const auto info = reader.read_versioned<CUDBGDeviceInfo>(sizes_.deviceInfoSize);
  const Attributes attributes(reader, info.deviceAttributeFlags, &sizes_.deviceInfoAttributeSizes);
  for (std::uint32_t sm = 0; sm < sms_; sm++) {
    // The mask of active ones can leave out a multiprocessor that is full, and has not changed.
    if (!attributes.has_bit(CUDBG_DEVICE_ATTRIBUTE_SM_UPDATE_MASK, sm, true)) continue;
    if (attributes.has_bit(CUDBG_DEVICE_ATTRIBUTE_SM_ACTIVE_MASK, sm, false)) {
      read_sm(reader, sm);
    } else {
      warps_by_sm_.erase(sm);
    }
  }
  if (!reader.at_end()) reader.damaged("it is longer than its masks say");
}

void WarpTable::read_sm(ByteReader& reader, std::uint32_t sm) {
  const auto info = reader.read_versioned<CUDBGSMInfo>(sizes_.smInfoSize);
  const Attributes attributes(reader, info.smAttributeFlags, &sizes_.smInfoAttributeSizes);
  std::map<std::uint32_t, Warp>& warps = warps_by_sm_[sm];
  std::erase_if(warps, [&info](const auto& entry) { return (info.warpValidMask >> entry.first & 1) == 0; });
  for (const std::uint32_t slot : SetBits(info.warpValidMask)) {
    Warp& warp = warps[slot];
    warp.ref = {device_, sm, slot};
    warp.trapped = info.warpBrokenMask >> slot & 1;
    if (attributes.has_bit(CUDBG_SM_ATTRIBUTE_WARP_UPDATE_MASK, slot, true)) read_warp(reader, warp);
  }
}

void WarpTable::read_warp(ByteReader& reader, Warp& warp) const {
  const auto info = reader.read_versioned<CUDBGWarpInfo>(sizes_.warpInfoSize);
  const Attributes attributes(reader, info.warpAttributeFlags, &sizes_.warpInfoAttributeSizes);
  warp.grid = GridId{info.gridId};
  warp.block_idx = to_dim3(info.blockIdx);
  warp.first_thread = to_dim3(info.baseThreadIdx);
  warp.valid = info.validLanes;
  warp.active = info.activeLanes;
  warp.cluster_idx = attributes.get(CUDBG_WARP_ATTRIBUTE_CLUSTERIDX, Dim3{});
  warp.exception = attributes.get(CUDBG_WARP_ATTRIBUTE_EXCEPTION, ExceptionCode::kNone);
  warp.error_pc = attributes.get(CUDBG_WARP_ATTRIBUTE_ERRORPC, kNoAddress);
  const bool has_lane_attributes = (info.warpAttributeFlags >> CUDBG_WARP_ATTRIBUTE_LANE_ATTRIBUTES & 1) != 0;
  for (const std::uint32_t lane :
       SetBits(warp.valid & attributes.get(CUDBG_WARP_ATTRIBUTE_LANE_UPDATE_MASK, ~LaneMask{0}))) {
    warp.pcs[lane] = reader.read_versioned<CodeAddress>(sizes_.laneInfoSize);
    if (has_lane_attributes) {
      const Attributes skipped(reader, reader.read<std::uint32_t>(), &sizes_.laneInfoAttributeSizes);
    }
  }
}

std::vector<Warp> WarpTable::warps() const {
  std::vector<Warp> all;
  for (const auto& warps : std::views::values(warps_by_sm_)) {
    std::ranges::copy_if(std::views::values(warps), std::back_inserter(all),
                         [](const Warp& warp) { return warp.valid != 0; });
  }
  return all;
}

}  // namespace warpsight
