#include "core/dump/dump_file.h"

#include <cudacoredump.h>
#include <fcntl.h>

#include "base/descriptor.h"
#include "base/failure.h"
#include "core/dump/host_section.h"
#include "core/dump/unpack.h"

namespace warpsight {
namespace {

// Far above any hardware. They keep a damaged table from multiplying the work.
constexpr std::uint64_t kMostDevices = 64;
constexpr std::uint64_t kMostPerSm = 128;
constexpr std::uint64_t kMostSms = 1024;
constexpr std::uint64_t kMostContexts = 1024;
constexpr std::uint64_t kMostGrids = 16384;
constexpr std::uint64_t kMostModules = 65536;
constexpr std::uint64_t kMostFrames = 65536;
constexpr std::uint64_t kMostRegisters = 512;

// The index of lane 0, given that of a lane which still lives.
Dim3 thread_before(Dim3 thread, std::uint32_t steps, Dim3 block_dim) {
  const std::uint32_t linear = thread.x + (block_dim.x * (thread.y + (block_dim.y * thread.z)));
  return thread_after({}, linear - steps, block_dim);
}

constexpr std::uint64_t kMostBanks = 64;

}  // namespace

std::unique_ptr<DumpFile> DumpFile::open(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file)
    fail("cannot open {}: {}; give the pid of a running program, or a dump file", path.string(), error_text(errno));
  if (!std::filesystem::is_regular_file(path)) fail("{} is not a dump: it is not a regular file", path.string());
  return std::make_unique<DumpFile>(map_file(file.get(), path.string()), path.string());
}

DumpFile::DumpFile(SharedBytes file, std::string name)
    : name_(std::move(name)), file_(unpack_dump(std::move(file), name_)), tree_(file_.view, name_) {
  check_writer();
  if (const auto section = tree_.find(SnapshotFacts::kSectionType)) {
    facts_ = SnapshotFacts::decode(tree_.content(*section), name_);
  }
  tree_.for_each<CudbgDeviceTableEntry>(CUDBG_SHT_DEV_TABLE, {}, kMostDevices,
                                        [this](const auto& row, TableEntry entry) { read_device(row, entry); });
  if (devices_.empty()) fail("{} is damaged: it describes no GPU", name_);
}

void DumpFile::check_writer() const {
  const auto section = tree_.find(CUDBG_SHT_META_DATA);
  if (!section) return;
  const ByteView content = tree_.content(*section);
  const auto meta = ByteReader(content, name_).read_versioned<CudbgMetaDataEntry>(content.size());
  if (meta.cudaDriverVersionMajor > kNewestCudaMajor) {
    fail("{} is from a newer driver, for CUDA {}.{}, and this version knows up to CUDA {}: update warpsight", name_,
         meta.cudaDriverVersionMajor, meta.cudaDriverVersionMinor, kNewestCudaMajor);
  }
}

void DumpFile::read_device(const CudbgDeviceTableEntry& row, TableEntry entry) {
  Device& device = devices_.emplace_back();
  device.id = DeviceId{row.devId};
  device.name = string_at(tree_.strings(), row.devName, name_);
  device.chip = string_at(tree_.strings(), row.devType, name_);
  device.arch = string_at(tree_.strings(), row.smType, name_);
  device.shape = {row.pciBusId,
                  row.pciDevId,
                  row.numSMs,
                  row.numWarpsPerSM,
                  row.numRegsPerLane,
                  row.numPredicatesPrLane,
                  row.numUniformRegsPrWarp,
                  row.numUniformPredicatesPrWarp};
  read_modules(device.id, entry);

  tree_.for_each<CudbgGridTableEntry>(CUDBG_SHT_GRID_TABLE, entry, kMostGrids, [&](const auto& grid, TableEntry at) {
    device.grids.push_back({GridId{grid.gridId64},
                            ContextId{grid.contextId},
                            ModuleId{grid.moduleHandle},
                            CodeAddress{grid.functionEntry},
                            {grid.gridDimX, grid.gridDimY, grid.gridDimZ},
                            {grid.blockDimX, grid.blockDimY, grid.blockDimZ},
                            {grid.clusterDimX, grid.clusterDimY, grid.clusterDimZ},
                            grid.attrHostTid});
    grid_entries_[{device.id, device.grids.back().id}] = at;
  });

  tree_.for_each<CudbgSmTableEntry>(CUDBG_SHT_SM_TABLE, entry, kMostSms, [&](const auto& sm, TableEntry at) {
    if (sm.exception != 0) {
      device.sm_exceptions.push_back(
          {sm.smId, ExceptionCode{sm.exception}, CodeAddress{sm.errorPCValid ? sm.errorPC : 0}});
    }
    tree_.for_each<CudbgCTATableEntry>(CUDBG_SHT_CTA_TABLE, at, kMostPerSm, [&](const auto& block, TableEntry place) {
      read_block(device, sm.smId, block, place);
    });
  });
  if (!std::ranges::is_sorted(device.warps, {}, &Warp::ref)) std::ranges::sort(device.warps, {}, &Warp::ref);
}

void DumpFile::read_modules(DeviceId device, TableEntry entry) {
  tree_.for_each<CudbgContextTableEntry>(CUDBG_SHT_CTX_TABLE, entry, kMostContexts, [&](const auto& context, auto at) {
    contexts_.push_back({ContextId{context.contextId}, context.sharedWindowBase, context.localWindowBase, device});
    tree_.for_each<CudbgModuleTableEntry>(CUDBG_SHT_MOD_TABLE, at, kMostModules, [&](const auto& module, auto place) {
      const auto section = tree_.find(CUDBG_SHT_RELF_IMG, place);
      if (!section) return;
      const ModuleId id{module.moduleHandle};
      modules_.push_back({id, ContextId{context.contextId}, tree_.sections()[*section].sh_size, device});
      image_sections_[{device, id}] = *section;
    });
  });
}

void DumpFile::read_block(Device& device, std::uint32_t sm, const CudbgCTATableEntry& block, TableEntry entry) {
  const Grid* grid = device.grid(GridId{block.gridId64});
  tree_.for_each<CudbgWarpTableEntry>(CUDBG_SHT_WP_TABLE, entry, kMostPerSm, [&](const auto& row, TableEntry at) {
    Warp warp;
    warp.ref = {device.id, sm, row.warpId};
    warp.block_idx = {block.blockIdxX, block.blockIdxY, block.blockIdxZ};
    warp.cluster_idx = {block.clusterIdxX, block.clusterIdxY, block.clusterIdxZ};
    warp.grid = GridId{block.gridId64};
    warp.error_pc = CodeAddress{row.errorPCValid ? row.errorPC : 0};
    warp.trapped = row.isWarpBroken;
    WarpPlace place{entry, at, 0, {}};
    tree_.for_each<CudbgThreadTableEntry>(CUDBG_SHT_LN_TABLE, at, kLanesPerWarp, [&](const auto& lane, TableEntry own) {
      if (lane.ln >= kLanesPerWarp || (row.validLanesMask & lane_bit(lane.ln)) == 0) return;
      if (warp.valid == 0 && grid != nullptr) {
        warp.first_thread =
            thread_before({lane.threadIdxX, lane.threadIdxY, lane.threadIdxZ}, lane.ln, grid->block_dim);
      }
      warp.valid |= lane_bit(lane.ln);
      warp.pcs[lane.ln] = CodeAddress{lane.virtualPC};
      place.lane[lane.ln] = own;
      if (lane.exception == 0) return;
      warp.faulting |= lane_bit(lane.ln);
      warp.exception = ExceptionCode{lane.exception};
    });
    if (warp.valid == 0) return;
    warp.active = row.activeLanesMask & warp.valid;
    place.lanes = warp.valid;
    warp_places_[warp.ref] = place;
    device.warps.push_back(warp);
  });
}

std::shared_ptr<const HostState> DumpFile::host() {
  const auto find = [this](std::uint32_t type) {
    const auto section = tree_.find(type);
    return section ? std::optional<ByteView>(tree_.content(*section)) : std::nullopt;
  };
  std::optional<HostState> host = decode_host_sections(find, name_);
  return host ? std::make_shared<const HostState>(std::move(*host)) : nullptr;
}

SharedBytes DumpFile::image(const Module& module) {
  return {tree_.content(image_sections_.at({module.device, module.id})), file_.owner};
}

std::optional<TableEntry> DumpFile::entry_of(LaneRef lane) const {
  const auto place = warp_places_.find(lane.warp);
  if (place == warp_places_.end() || (place->second.lanes & lane_bit(lane.lane)) == 0) return std::nullopt;
  return place->second.lane[lane.lane];
}

std::vector<std::optional<CallChain>> DumpFile::callers(std::span<const LaneRef> lanes) {
  std::vector<std::optional<CallChain>> chains(lanes.size());
  for (std::size_t i = 0; i < lanes.size(); i++) {
    const std::optional<TableEntry> entry = entry_of(lanes[i]);
    if (!entry) continue;
    CallChain& chain = chains[i].emplace();
    tree_.for_each<CudbgBacktraceTableEntry>(
        CUDBG_SHT_BT, *entry, kMostFrames,
        [&chain](const auto& frame, TableEntry) { chain.push_back(CodeAddress{frame.virtualReturnAddress}); });
  }
  return chains;
}

std::optional<MemoryRegion> DumpFile::region(std::uint32_t type, TableEntry parent) const {
  const auto section = tree_.find(type, parent);
  if (!section) return std::nullopt;
  const ByteView content = tree_.content(*section);
  return MemoryRegion{tree_.sections()[*section].sh_addr, {content.begin(), content.end()}};
}

std::vector<std::uint32_t> DumpFile::words(std::uint32_t type, TableEntry parent) const {
  std::vector<std::uint32_t> values;
  tree_.for_each<std::uint32_t>(type, parent, kMostRegisters, [&](auto value, TableEntry) { values.push_back(value); });
  return values;
}

std::optional<WarpRegisters> DumpFile::registers(WarpRef warp) {
  const auto found = warp_places_.find(warp);
  if (found == warp_places_.end()) return std::nullopt;
  const WarpPlace& place = found->second;
  WarpRegisters all{std::vector<LaneRegisters>(kLanesPerWarp),
                    {words(CUDBG_SHT_DEV_UREGS, place.warp), words(CUDBG_SHT_DEV_UPRED, place.warp)}};
  for (const std::uint32_t lane : SetBits(place.lanes)) {
    all.lanes[lane] = {words(CUDBG_SHT_DEV_REGS, place.lane[lane]), words(CUDBG_SHT_DEV_PRED, place.lane[lane])};
    if (all.lanes[lane].general.empty()) return std::nullopt;
  }
  return all;
}

std::optional<MemoryRegion> DumpFile::shared_memory(WarpRef warp) {
  const auto place = warp_places_.find(warp);
  return place == warp_places_.end() ? std::nullopt : region(CUDBG_SHT_SHARED_MEM, place->second.block);
}

std::optional<MemoryRegion> DumpFile::local_memory(LaneRef lane) {
  const std::optional<TableEntry> entry = entry_of(lane);
  return entry ? region(CUDBG_SHT_LOCAL_MEM, *entry) : std::nullopt;
}

std::optional<Bytes> DumpFile::parameters(DeviceId device, GridId grid, std::uint32_t /*offset*/, std::uint32_t size) {
  const auto entry = grid_entries_.find({device, grid});
  if (entry == grid_entries_.end()) return std::nullopt;
  std::optional<MemoryRegion> memory = region(CUDBG_SHT_PARAM_MEM, entry->second);
  if (!memory || memory->bytes.size() < size) return std::nullopt;
  memory->bytes.resize(size);
  return std::move(memory->bytes);
}

std::optional<RegisterColumn> DumpFile::register_column(WarpRef warp, Register wanted) {
  const auto found = warp_places_.find(warp);
  if (found == warp_places_.end()) return std::nullopt;
  const WarpPlace& place = found->second;
  const bool is_word = !wanted.is_predicate();
  RegisterColumn column{};
  for (const std::uint32_t lane : SetBits(place.lanes)) {
    const std::vector<std::uint32_t> values =
        wanted.is_uniform() ? words(is_word ? CUDBG_SHT_DEV_UREGS : CUDBG_SHT_DEV_UPRED, place.warp)
                            : words(is_word ? CUDBG_SHT_DEV_REGS : CUDBG_SHT_DEV_PRED, place.lane[lane]);
    if (wanted.number >= values.size()) return std::nullopt;
    column[lane] = values[wanted.number];
  }
  return column;
}

std::optional<Bytes> DumpFile::read_section(std::optional<std::uint32_t> section, std::uint64_t offset,
                                            std::uint32_t size) const {
  const ByteView content = section ? tree_.content(*section) : ByteView();
  if (offset > content.size() || size > content.size() - offset) return std::nullopt;
  const ByteView part = content.subspan(offset, size);
  return Bytes(part.begin(), part.end());
}

// One allocation may lie in several sections.
std::optional<Bytes> DumpFile::read_global(std::uint64_t address, std::uint32_t size) const {
  Bytes bytes;
  while (bytes.size() < size) {
    const std::uint64_t next = address + bytes.size();
    auto section = tree_.find_by_address(CUDBG_SHT_GLOBAL_MEM, next);
    if (!section) section = tree_.find_by_address(CUDBG_SHT_MANAGED_MEM, next);
    if (!section) return std::nullopt;
    const ByteView rest = tree_.content(*section).subspan(next - tree_.sections()[*section].sh_addr);
    append(bytes, rest.first(std::min(rest.size(), size - bytes.size())));
  }
  return bytes;
}

std::optional<Bytes> DumpFile::read_constant(DeviceId device, GridId grid, MemoryRange range) const {
  const auto found = grid_entries_.find({device, grid});
  if (found == grid_entries_.end()) return std::nullopt;
  const TableEntry entry = found->second;
  std::optional<Bytes> bytes;
  if (range.space == Space::kParameter) {
    const std::uint64_t row_size = tree_.sections()[entry.table].sh_entsize;
    const auto row = ByteReader(tree_.content(entry.table), name_)
                         .seek(entry.row * row_size)
                         .read_versioned<CudbgGridTableEntry>(row_size);
    bytes = read_section(tree_.find(CUDBG_SHT_PARAM_MEM, entry), range.address - row.paramsOffset, range.size);
  }
  tree_.for_each<CudbgConstBankTableEntry>(CUDBG_SHT_CB_TABLE, entry, kMostBanks, [&](const auto& bank, TableEntry) {
    if (!bytes && bank.bankId == constant_bank_of(range.space) && range.address < bank.size &&
        range.size <= bank.size - range.address)
      bytes = read_global(bank.addr + range.address, range.size);
  });
  return bytes;
}

MemoryRange DumpFile::resolve_generic(const Grid* grid, MemoryRange range) const {
  for (const Context& context : contexts_) {
    if (grid != nullptr && context.id == grid->context) return context.resolve(range);
  }
  return {range.address, range.size, Space::kGlobal};
}

std::optional<Bytes> DumpFile::read(LaneRef lane, MemoryRange range) {
  const auto device = std::ranges::find(devices_, lane.warp.device, &Device::id);
  const Warp* warp = device != devices_.end() ? device->warp(lane.warp) : nullptr;
  if (range.space == Space::kGeneric)
    range = resolve_generic(warp != nullptr ? device->grid(warp->grid) : nullptr, range);
  if (range.space == Space::kGlobal) return read_global(range.address, range.size);
  const std::optional<TableEntry> entry = entry_of(lane);
  if (warp == nullptr || !entry) return std::nullopt;
  if (range.space == Space::kShared)
    return read_section(tree_.find(CUDBG_SHT_SHARED_MEM, warp_places_.at(lane.warp).block), range.address, range.size);
  if (range.space != Space::kLocal) return read_constant(device->id, warp->grid, range);
  const auto section = tree_.find(CUDBG_SHT_LOCAL_MEM, *entry);
  return section ? read_section(section, range.address - tree_.sections()[*section].sh_addr, range.size) : std::nullopt;
}

}  // namespace warpsight
