#pragma once

#include <filesystem>

#include "core/model/control.h"
#include "engine/driver/attachment.h"
#include "engine/driver/warp_table.h"

namespace warpsight {

// The GPUs of an attached process, while they are stopped.
class LiveGpu final : public Inspect {
 public:
  explicit LiveGpu(Attachment& attachment) : attachment_(attachment), api_(attachment.api()) {}

  // Stops the GPUs and reads where their warps are.
  void stop();

  // A warp that is broken at one of these has met a breakpoint of ours, and not a trap.
  std::set<CodeSite>& planted() { return planted_; }
  // The driver uses breakpoints of its own to step over a barrier.
  void excuse_next_breaks() { excuses_breaks_ = true; }
  // These executed a brkpt, and may go on.
  std::set<WarpRef>& forgiven() { return forgiven_; }
  void forgive_traps();
  // Fails if there is none.
  std::pair<const Device*, const Warp*> find(WarpRef ref) const;
  // Whether the address lies in a loaded function.
  bool is_code(CodeAddress address) const;
  // Null if the grid has no such bank, or the range is not in it.
  std::optional<std::uint64_t> constant_address(DeviceId device, GridId grid, MemoryRange range) const;

  // Has the driver write a dump with all memory. Some drivers write it from the program's side.
  void write_full_dump(const std::filesystem::path& path);

  ProcessFacts process() override;
  const std::vector<Device>& devices() override { return devices_; }
  std::vector<Module> modules() override;
  std::vector<Context> contexts() override;
  SharedBytes image(const Module& module) override;
  std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) override;
  bool callers_are_costly() const override { return true; }
  std::optional<WarpRegisters> registers(WarpRef ref) override;
  std::optional<RegisterColumn> register_column(WarpRef ref, Register wanted) override;
  std::optional<Bytes> read(LaneRef lane, MemoryRange range) override;
  std::optional<MemoryRegion> shared_memory(WarpRef warp) override;
  std::optional<MemoryRegion> local_memory(LaneRef lane) override;
  std::optional<Bytes> parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) override;

 private:
  Device look_at(DeviceId id);
  void look_for_held_fault(bool is_doubtful);
  Device describe(DeviceId id) const;
  void read_warps(Device& device);
  void read_grids(Device& device) const;
  void read_exceptions(Device& device) const;
  void find_windows(Context& context, const Warp& warp);
  std::uint64_t lowest_local_address(LaneRef lane);

  Attachment& attachment_;
  const DebuggerApi& api_;
  std::vector<Device> devices_;
  std::set<CodeSite> planted_;
  std::set<WarpRef> forgiven_;
  bool excuses_breaks_ = false;
  std::map<DeviceId, WarpTable> tables_;
  std::map<WarpRef, std::uint64_t> lowest_local_addresses_;
};

}  // namespace warpsight
