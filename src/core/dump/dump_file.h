#pragma once

#include <filesystem>
#include <map>

#include "core/dump/format.h"
#include "core/dump/section_tree.h"
#include "core/model/inspect.h"

namespace warpsight {

// A CUDA core dump, the driver's or one of our snapshots.
class DumpFile final : public Inspect {
 public:
  // `file` may be plain, gzip or zstd.
  DumpFile(SharedBytes file, std::string name);
  static std::unique_ptr<DumpFile> open(const std::filesystem::path& path);

  // For a dump that was just taken of a known process.
  void set_process(ProcessFacts process) { facts_.process = std::move(process); }

  const SharedBytes& bytes() const { return file_; }
  const SectionTree& tree() const { return tree_; }
  const SnapshotFacts& facts() const { return facts_; }

  ProcessFacts process() override { return facts_.process; }
  std::shared_ptr<const HostState> host() override;
  const std::vector<Device>& devices() override { return devices_; }
  std::vector<Module> modules() override { return modules_; }
  std::vector<Context> contexts() override { return contexts_; }
  SharedBytes image(const Module& module) override;
  std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) override;
  bool callers_are_costly() const override { return false; }
  bool callers_were_sampled(WarpRef warp) const override { return facts_.sampled_warps.contains(warp); }
  std::optional<WarpRegisters> registers(WarpRef warp) override;
  std::optional<RegisterColumn> register_column(WarpRef warp, Register wanted) override;
  std::optional<Bytes> read(LaneRef lane, MemoryRange range) override;
  std::optional<MemoryRegion> shared_memory(WarpRef warp) override;
  std::optional<MemoryRegion> local_memory(LaneRef lane) override;
  std::optional<Bytes> parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) override;

 private:
  // Where a warp's sections hang.
  struct WarpPlace {
    TableEntry block;
    TableEntry warp;
    LaneMask lanes = 0;
    std::array<TableEntry, kLanesPerWarp> lane;
  };

  void check_writer() const;
  void read_device(const CudbgDeviceTableEntry& row, TableEntry entry);
  void read_modules(DeviceId device, TableEntry entry);
  void read_block(Device& device, std::uint32_t sm, const CudbgCTATableEntry& block, TableEntry entry);
  std::optional<TableEntry> entry_of(LaneRef lane) const;
  std::optional<MemoryRegion> region(std::uint32_t type, TableEntry parent) const;
  std::vector<std::uint32_t> words(std::uint32_t type, TableEntry parent) const;
  std::optional<Bytes> read_section(std::optional<std::uint32_t> section, std::uint64_t offset,
                                    std::uint32_t size) const;
  std::optional<Bytes> read_global(std::uint64_t address, std::uint32_t size) const;
  std::optional<Bytes> read_constant(DeviceId device, GridId grid, MemoryRange range) const;
  MemoryRange resolve_generic(const Grid* grid, MemoryRange range) const;

  std::string name_;
  SharedBytes file_;
  SectionTree tree_;
  SnapshotFacts facts_;
  std::vector<Device> devices_;
  std::vector<Module> modules_;
  std::vector<Context> contexts_;
  std::map<std::pair<DeviceId, ModuleId>, std::uint32_t> image_sections_;
  std::map<std::pair<DeviceId, GridId>, TableEntry> grid_entries_;
  std::map<WarpRef, WarpPlace> warp_places_;
};

}  // namespace warpsight
