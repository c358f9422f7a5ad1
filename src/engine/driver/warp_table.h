#pragma once

#include <cudadebugger.h>

#include <map>

#include "base/byte_reader.h"
#include "core/model/gpu_state.h"

namespace warpsight {

// The warps of one device, kept up to date from getDeviceInfo. The driver may answer with only what has changed, even
// when it is asked for everything.
class WarpTable {
 public:
  WarpTable(DeviceId device, std::uint32_t sms, const CUDBGDeviceInfoSizes& sizes)
      : device_(device), sms_(sms), sizes_(sizes) {}

  std::uint32_t buffer_size() const { return sizes_.requiredBufferSize; }
  void apply(ByteView response);

  // `faulting` is not set: the response says only that a warp has an exception.
  std::vector<Warp> warps() const;

 private:
  void read_sm(ByteReader& reader, std::uint32_t sm);
  void read_warp(ByteReader& reader, Warp& warp) const;

  DeviceId device_;
  std::uint32_t sms_;
  CUDBGDeviceInfoSizes sizes_;
  std::map<std::uint32_t, std::map<std::uint32_t, Warp>> warps_by_sm_;
};

}  // namespace warpsight
