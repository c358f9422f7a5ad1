#pragma once

#include <filesystem>

#include "live/attachment.h"
#include "live/warp_table.h"
#include "target/inspect.h"

namespace warpsight {

// The GPUs of an attached process, while they are stopped.
class LiveGpu final : public Inspect {
 public:
  explicit LiveGpu(Attachment& attachment) : attachment_(attachment), api_(attachment.api()) {}

  // Stops the GPUs and reads where their warps are.
  void stop();

  // Has the driver write a dump with all memory. Some drivers write it from the program's side.
  void write_full_dump(const std::filesystem::path& path);

  ProcessFacts process() override;
  const std::vector<Device>& devices() override { return devices_; }
  std::vector<Module> modules() override;
  SharedBytes image(const Module& module) override;
  std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) override;
  bool callers_are_costly() const override { return true; }
  std::optional<WarpRegisters> registers(WarpRef ref) override;
  std::optional<MemoryRegion> shared_memory(WarpRef warp) override;
  std::optional<MemoryRegion> local_memory(LaneRef lane) override;
  std::optional<Bytes> parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) override;

 private:
  Device describe(DeviceId id) const;
  void read_warps(Device& device);
  void read_grids(Device& device) const;
  void read_exceptions(Device& device) const;
  std::pair<const Device*, const Warp*> find(WarpRef ref) const;
  std::uint64_t lowest_local_address(LaneRef lane);

  Attachment& attachment_;
  const DebuggerApi& api_;
  std::vector<Device> devices_;
  std::map<DeviceId, WarpTable> tables_;
  std::map<WarpRef, std::uint64_t> lowest_local_addresses_;
};

}  // namespace warpsight
