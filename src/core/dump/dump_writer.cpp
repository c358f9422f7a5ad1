#include "core/dump/dump_writer.h"

#include <ranges>

#include "base/numbers.h"
#include "core/dump/elf_builder.h"
#include "core/dump/host_section.h"

namespace warpsight {
namespace {

class DumpWriter {
 public:
  DumpWriter(Inspect& target, const DumpSelection& selection) : target_(target), selection_(selection) {}

  DumpPieces write() && {
    facts_.process = target_.process();
    const std::vector<Device>& devices = target_.devices();
    std::vector<CudbgDeviceTableEntry> rows;
    rows.reserve(devices.size());
    for (const Device& device : devices) rows.push_back(device_row(device));
    const std::uint32_t table = elf_.add_table(CUDBG_SHNAME_DEVTABLE, CUDBG_SHT_DEV_TABLE, {}, rows);
    for (std::uint32_t row = 0; row < devices.size(); row++) {
      write_contexts(devices[row], {table, row});
      write_grids(devices[row], {table, row});
      write_sms(devices[row], {table, row});
    }
    elf_.add(".warpsight", SnapshotFacts::kSectionType, {}, facts_.encode());
    for (const MemoryRegion& region : selection_.global_memory)
      elf_.add(CUDBG_SHNAME_GLOBAL, CUDBG_SHT_GLOBAL_MEM, {}, region.bytes, region.base);
    if (selection_.host) {
      for (HostSection& one : encode_host_sections(*selection_.host))
        elf_.add(one.name, one.type, {}, std::move(one.content));
    }
    elf_.add(".strtab", SHT_STRTAB, {}, bytes_in(strings_));
    return std::move(elf_).finish();
  }

 private:
  using Block = std::vector<const Warp*>;

  std::uint64_t add_string(const std::string& text) {
    strings_.append(text).push_back('\0');
    return strings_.size() - text.size() - 1;
  }

  CudbgDeviceTableEntry device_row(const Device& device) {
    const auto version =
        leading_number<std::uint32_t>(device.arch.substr(std::min<std::size_t>(3, device.arch.size())));
    CudbgDeviceTableEntry row{};
    row.devName = add_string(device.name);
    row.devType = add_string(device.chip);
    row.smType = add_string(device.arch);
    row.devId = raw(device.id);
    row.pciBusId = device.shape.pci_bus;
    row.pciDevId = device.shape.pci_device;
    row.numSMs = device.shape.sms;
    row.numWarpsPerSM = device.shape.warps_per_sm;
    row.numLanesPerWarp = kLanesPerWarp;
    row.numRegsPerLane = device.shape.registers;
    row.numPredicatesPrLane = device.shape.predicates;
    row.smMajor = version / 10;
    row.smMinor = version % 10;
    row.instructionSize = kInstructionSize;
    row.numUniformRegsPrWarp = device.shape.uniform_registers;
    row.numUniformPredicatesPrWarp = device.shape.uniform_predicates;
    return row;
  }

  void write_contexts(const Device& device, TableEntry parent) {
    std::map<ContextId, std::vector<const std::pair<Module, SharedBytes>*>> contexts;
    for (const Grid& grid : device.grids) contexts[grid.context];
    for (const auto& kept : selection_.modules) {
      if (kept.first.device == device.id) contexts[kept.first.context].push_back(&kept);
    }
    std::vector<CudbgContextTableEntry> rows;
    const std::vector<Context> described = target_.contexts();
    for (const ContextId id : std::views::keys(contexts)) {
      const auto found = std::ranges::find(described, id, &Context::id);
      const Context context = found != described.end() ? *found : Context{};
      rows.push_back({raw(id), context.shared_window, context.local_window, 0, raw(device.id), 0});
    }
    TableEntry context{elf_.add_table(CUDBG_SHNAME_CTXTABLE, CUDBG_SHT_CTX_TABLE, parent, rows), 0};
    for (const auto& modules : std::views::values(contexts)) {
      std::vector<CudbgModuleTableEntry> handles;
      handles.reserve(modules.size());
      for (const auto* kept : modules) handles.push_back({raw(kept->first.id)});
      const std::uint32_t table = elf_.add_table(CUDBG_SHNAME_MODTABLE, CUDBG_SHT_MOD_TABLE, context, handles);
      for (std::uint32_t row = 0; row < modules.size(); row++) {
        elf_.add(CUDBG_SHNAME_RELFIMG, CUDBG_SHT_RELF_IMG, {table, row}, modules[row]->second.view);
      }
      context.row++;
    }
  }

  const DumpSelection::Parameters* parameters_of(const Device& device, const Grid& grid) const {
    const auto found = selection_.parameters.find({device.id, grid.id});
    return found == selection_.parameters.end() ? nullptr : &found->second;
  }

  void write_grids(const Device& device, TableEntry parent) {
    constexpr std::uint32_t kApplicationKernel = 2;
    constexpr std::uint32_t kActive = 2;
    std::vector<CudbgGridTableEntry> rows;
    for (const Grid& grid : device.grids) {
      CudbgGridTableEntry& row = rows.emplace_back();
      row.gridId64 = raw(grid.id);
      row.contextId = raw(grid.context);
      row.functionEntry = raw(grid.entry);
      row.moduleHandle = raw(grid.module);
      if (const auto* parameters = parameters_of(device, grid)) row.paramsOffset = parameters->bank_offset;
      row.kernelType = kApplicationKernel;
      row.gridStatus = kActive;
      row.attrHostTid = grid.host_thread;
      set(grid.grid_dim, row.gridDimX, row.gridDimY, row.gridDimZ);
      set(grid.block_dim, row.blockDimX, row.blockDimY, row.blockDimZ);
      set(grid.cluster_dim, row.clusterDimX, row.clusterDimY, row.clusterDimZ);
    }
    const std::uint32_t table = elf_.add_table(CUDBG_SHNAME_GRIDTABLE, CUDBG_SHT_GRID_TABLE, parent, rows);
    for (std::uint32_t row = 0; row < rows.size(); row++) {
      if (const auto* parameters = parameters_of(device, device.grids[row])) {
        elf_.add(CUDBG_SHNAME_PARAM, CUDBG_SHT_PARAM_MEM, {table, row}, parameters->bytes);
      }
    }
  }

  void write_sms(const Device& device, TableEntry parent) {
    constexpr std::uint32_t kMostSmsWritten = 1024;
    std::map<std::uint32_t, std::map<std::pair<GridId, Dim3>, Block>> sms;
    for (std::uint32_t sm = 0; sm < std::min(device.shape.sms, kMostSmsWritten); sm++) sms[sm];
    for (const Warp& warp : device.warps) sms[warp.ref.sm][{warp.grid, warp.block_idx}].push_back(&warp);
    std::vector<CudbgSmTableEntry> rows;
    for (const std::uint32_t sm : std::views::keys(sms)) {
      CudbgSmTableEntry& row = rows.emplace_back();
      row.smId = sm;
      const auto held = std::ranges::find(device.sm_exceptions, sm, &SmException::sm);
      if (held == device.sm_exceptions.end()) continue;
      row.exception = raw(held->exception);
      row.errorPC = raw(held->error_pc);
      row.errorPCValid = row.errorPC != 0 ? 1 : 0;
    }
    TableEntry entry{elf_.add_table(CUDBG_SHNAME_SMTABLE, CUDBG_SHT_SM_TABLE, parent, rows), 0};
    for (const auto& blocks : std::views::values(sms)) {
      std::vector<CudbgCTATableEntry> block_rows;
      for (const Block& block : std::views::values(blocks)) block_rows.push_back(block_row(device, *block.front()));
      TableEntry block_entry{elf_.add_table(CUDBG_SHNAME_CTATABLE, CUDBG_SHT_CTA_TABLE, entry, block_rows), 0};
      for (const Block& block : std::views::values(blocks)) {
        write_block(device, block, block_entry);
        block_entry.row++;
      }
      entry.row++;
    }
  }

  static CudbgCTATableEntry block_row(const Device& device, const Warp& warp) {
    CudbgCTATableEntry row{};
    row.gridId64 = raw(warp.grid);
    set(warp.block_idx, row.blockIdxX, row.blockIdxY, row.blockIdxZ);
    set(warp.cluster_idx, row.clusterIdxX, row.clusterIdxY, row.clusterIdxZ);
    if (const Grid* grid = device.grid(warp.grid))
      set(grid->cluster_dim, row.clusterDimX, row.clusterDimY, row.clusterDimZ);
    return row;
  }

  void write_block(const Device& device, const Block& block, TableEntry parent) {
    std::optional<MemoryRegion> shared;
    std::vector<std::optional<WarpRegisters>> registers;
    std::vector<CudbgWarpTableEntry> rows;
    for (const Warp* warp : block) {
      const bool is_detailed = selection_.warps.at(warp->ref).with_registers_and_memory;
      const auto& own = registers.emplace_back(is_detailed ? target_.registers(warp->ref) : std::nullopt);
      if (is_detailed && !shared) shared = target_.shared_memory(warp->ref);
      CudbgWarpTableEntry& row = rows.emplace_back();
      row.errorPC = raw(warp->error_pc);
      row.errorPCValid = row.errorPC != 0 ? 1 : 0;
      row.warpId = warp->ref.slot;
      row.validLanesMask = warp->valid;
      row.activeLanesMask = warp->active;
      row.isWarpBroken = warp->trapped != 0 ? 1 : 0;
      if (own) row.numRegs = static_cast<std::uint32_t>(own->lanes[first_lane(warp->valid)].general.size());
    }
    if (shared) {
      elf_.add(CUDBG_SHNAME_SHARED, CUDBG_SHT_SHARED_MEM, parent, shared->bytes);
      for (CudbgWarpTableEntry& row : rows) row.sharedMemSize = static_cast<std::uint32_t>(shared->bytes.size());
    }
    const std::uint32_t table = elf_.add_table(CUDBG_SHNAME_WPTABLE, CUDBG_SHT_WP_TABLE, parent, rows);
    for (std::uint32_t row = 0; row < block.size(); row++)
      write_warp(device, *block[row], registers[row], {table, row});
  }

  void write_warp(const Device& device, const Warp& warp, const std::optional<WarpRegisters>& registers,
                  TableEntry at) {
    const DumpSelection::WarpDetail& detail = selection_.warps.at(warp.ref);
    if (detail.callers_sampled) facts_.sampled_warps.insert(warp.ref);
    const Grid* grid = device.grid(warp.grid);
    std::vector<CudbgThreadTableEntry> rows;
    for (const std::uint32_t lane : SetBits(warp.valid)) {
      CudbgThreadTableEntry& row = rows.emplace_back();
      row.virtualPC = raw(warp.pcs[lane]);
      row.ln = lane;
      if (grid != nullptr)
        set(thread_after(warp.first_thread, lane, grid->block_dim), row.threadIdxX, row.threadIdxY, row.threadIdxZ);
      if ((warp.faulting & lane_bit(lane)) != 0) row.exception = raw(warp.exception);
      if (detail.callers[lane] != nullptr) row.callDepth = static_cast<std::uint32_t>(detail.callers[lane]->size());
    }
    if (registers) {
      elf_.add_table(CUDBG_SHNAME_UREGS, CUDBG_SHT_DEV_UREGS, at, registers->uniform.general);
      elf_.add_table(CUDBG_SHNAME_UPRED, CUDBG_SHT_DEV_UPRED, at, registers->uniform.predicates);
    }
    const std::uint32_t table = elf_.add_table(CUDBG_SHNAME_LNTABLE, CUDBG_SHT_LN_TABLE, at, rows);
    for (std::uint32_t row = 0; row < rows.size(); row++) {
      const std::uint32_t lane = rows[row].ln;
      if (rows[row].callDepth > 0) write_callers(*detail.callers[lane], {table, row});
      if (!registers) continue;
      elf_.add_table(CUDBG_SHNAME_REGS, CUDBG_SHT_DEV_REGS, {table, row}, registers->lanes[lane].general);
      elf_.add_table(CUDBG_SHNAME_PRED, CUDBG_SHT_DEV_PRED, {table, row}, registers->lanes[lane].predicates);
      if (const auto local = target_.local_memory({warp.ref, lane})) {
        elf_.add(CUDBG_SHNAME_LOCAL, CUDBG_SHT_LOCAL_MEM, {table, row}, local->bytes, local->base);
      }
    }
  }

  // Lanes with the same callers share one copy of them.
  void write_callers(const CallChain& chain, TableEntry parent) {
    const auto [written, is_new] = written_chains_.try_emplace(&chain);
    if (!is_new) return elf_.add_alias(written->second, parent);
    std::vector<CudbgBacktraceTableEntry> rows;
    for (const CodeAddress address : chain)
      rows.push_back({0, raw(address), static_cast<std::uint32_t>(rows.size()), 0});
    written->second = elf_.add_table(CUDBG_SHNAME_BT, CUDBG_SHT_BT, parent, rows);
  }

  static void set(Dim3 from, std::uint32_t& x, std::uint32_t& y, std::uint32_t& z) {
    x = from.x;
    y = from.y;
    z = from.z;
  }

  Inspect& target_;
  const DumpSelection& selection_;
  ElfBuilder elf_;
  SnapshotFacts facts_;
  std::string strings_ = std::string(1, '\0');
  std::map<const CallChain*, std::uint32_t> written_chains_;
};

}  // namespace

DumpPieces write_dump(Inspect& target, const DumpSelection& selection) { return DumpWriter(target, selection).write(); }

DumpPieces copy_dump(const DumpFile& dump, const HostState* host) {
  if (dump.tree().find(SnapshotFacts::kSectionType)) return {dump.bytes()};
  std::map<std::uint32_t, Bytes> added{{SnapshotFacts::kSectionType, dump.facts().encode()}};
  if (host != nullptr) {
    for (HostSection& one : encode_host_sections(*host)) added[one.type] = std::move(one.content);
  }
  return append_sections(dump.bytes(), dump.tree().sections(), added);
}

}  // namespace warpsight
