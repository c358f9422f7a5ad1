// LiveGpu's reading of memory.
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "engine/driver/live_gpu.h"

namespace warpsight {
namespace {

// A thread's local memory ends here and grows downwards, by at most 512 KiB.
constexpr std::uint64_t kLocalTop = 1 << 24;
constexpr std::uint64_t kLargestLocal = 512 << 10;

}  // namespace

std::optional<MemoryRegion> LiveGpu::shared_memory(WarpRef warp) {
  CUDBGWarpResources resources{};
  if (api_->readWarpResources(raw(warp.device), warp.sm, warp.slot, &resources) != CUDBG_SUCCESS) return std::nullopt;
  MemoryRegion region{0, Bytes(resources.sharedMemSize)};
  if (region.bytes.empty() || api_->readSharedMemory(raw(warp.device), warp.sm, warp.slot, 0, region.bytes.data(),
                                                     resources.sharedMemSize) == CUDBG_SUCCESS) {
    return region;
  }
  return std::nullopt;
}

// The driver does not say how much local memory a warp has, but refuses to read outside it.
std::uint64_t LiveGpu::lowest_local_address(LaneRef lane) {
  constexpr std::uint64_t kStep = 16;
  const auto [known, is_new] = lowest_local_addresses_.try_emplace(lane.warp);
  if (!is_new) return known->second;
  const auto steps = std::views::iota((kLocalTop - kLargestLocal) / kStep, kLocalTop / kStep);
  const auto first_readable = std::ranges::partition_point(steps, [&](std::uint64_t step) {
    std::uint32_t word = 0;
    return api_->readLocalMemory(raw(lane.warp.device), lane.warp.sm, lane.warp.slot, lane.lane, step * kStep, &word,
                                 sizeof word) != CUDBG_SUCCESS;
  });
  return known->second = first_readable == steps.end() ? kLocalTop : *first_readable * kStep;
}

std::optional<MemoryRegion> LiveGpu::local_memory(LaneRef lane) {
  const std::uint64_t base = lowest_local_address(lane);
  MemoryRegion region{base, Bytes(kLocalTop - base)};
  if (region.bytes.empty() ||
      api_->readLocalMemory(raw(lane.warp.device), lane.warp.sm, lane.warp.slot, lane.lane, base, region.bytes.data(),
                            static_cast<std::uint32_t>(region.bytes.size())) != CUDBG_SUCCESS) {
    return std::nullopt;
  }
  return region;
}

std::optional<std::uint64_t> LiveGpu::constant_address(DeviceId device, GridId grid, MemoryRange range) const {
  std::uint64_t bank = 0;
  std::uint32_t size = 0;
  if (api_->getConstBankAddress(raw(device), raw(grid), constant_bank_of(range.space), &bank, &size) != CUDBG_SUCCESS)
    return std::nullopt;
  if (range.address > size || range.size > size - range.address) return std::nullopt;
  return bank + range.address;
}

std::optional<Bytes> LiveGpu::parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) {
  const std::optional<std::uint64_t> address = constant_address(device, grid, {offset, size, Space::kParameter});
  return address ? read({}, {*address, size, Space::kGlobal}) : std::nullopt;
}

bool LiveGpu::is_code(CodeAddress address) const {
  bool is_inside = false;
  return api_->isDeviceCodeAddress(raw(address), &is_inside) == CUDBG_SUCCESS && is_inside;
}

std::optional<Bytes> LiveGpu::read(LaneRef lane, MemoryRange range) {
  const auto [device, sm, slot] = lane.warp;
  Bytes bytes(range.size);
  if (bytes.empty()) return bytes;
  CUDBGResult result = CUDBG_ERROR_INVALID_ARGS;
  switch (range.space) {
    case Space::kGeneric:
      result = api_->readGenericMemory(raw(device), sm, slot, lane.lane, range.address, bytes.data(), range.size);
      break;
    case Space::kGlobal: result = api_->readGlobalMemory(range.address, bytes.data(), range.size); break;
    case Space::kShared:
      result = api_->readSharedMemory(raw(device), sm, slot, range.address, bytes.data(), range.size);
      break;
    case Space::kLocal:
      result = api_->readLocalMemory(raw(device), sm, slot, lane.lane, range.address, bytes.data(), range.size);
      break;
    case Space::kParameter:
    case Space::kConstant:
      if (const auto address = constant_address(device, find(lane.warp).second->grid, range))
        return read(lane, {*address, range.size, Space::kGlobal});
  }
  if (result == CUDBG_SUCCESS) return bytes;
  // Pinned and managed memory may be on the host, where the driver leaves the reading to us.
  const bool is_on_host = result == CUDBG_ERROR_ADDRESS_NOT_IN_DEVICE_MEM;
  if (is_on_host &&
      pread(attachment_.host_memory(), bytes.data(), range.size, static_cast<off_t>(range.address)) == range.size)
    return bytes;
  return std::nullopt;
}

// The API does not give the windows. Constant bank 0 has them, at places that are undocumented, so each is tried out.
void LiveGpu::find_windows(Context& context, const Warp& warp) {
  const LaneRef lane{warp.ref, first_lane(warp.valid)};
  const auto window = [&](std::uint32_t place, MemoryRange sample) -> std::uint64_t {
    const std::optional<Bytes> word = read(lane, {place, 8, Space::kParameter});
    const std::uint64_t base = word ? ByteReader(*word, "constant bank 0").read<std::uint64_t>() : 0;
    const std::optional<Bytes> content = base != 0 && base % kLocalTop == 0 ? read(lane, sample) : std::nullopt;
    return content && content == read(lane, {base + sample.address, sample.size, Space::kGeneric}) ? base : 0;
  };
  const std::uint64_t stack = lowest_local_address(lane);
  context.shared_window = window(0x18, {0, 4, Space::kShared});
  context.local_window = window(
      0x20, {stack, static_cast<std::uint32_t>(std::min<std::uint64_t>(kLocalTop - stack, 4096)), Space::kLocal});
}

std::vector<Context> LiveGpu::contexts() {
  std::vector<Context> all;
  for (const auto& [id, device_id] : attachment_.contexts()) {
    Context& context = all.emplace_back(Context{id, 0, 0, device_id});
    for (const Device& device : devices_) {
      const auto warp = std::ranges::find_if(device.warps, [&](const Warp& one) {
        return device.grid(one.grid) != nullptr && device.grid(one.grid)->context == context.id;
      });
      if (warp != device.warps.end()) find_windows(context, *warp);
    }
  }
  return all;
}

}  // namespace warpsight
