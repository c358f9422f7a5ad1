// DumpFile's reading of memory by address.
#include <cudacoredump.h>

#include "core/dump/dump_file.h"

namespace warpsight {
namespace {

constexpr std::uint64_t kWindowSize = 1 << 24;
constexpr std::uint64_t kMostBanks = 64;

}  // namespace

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
    if (grid == nullptr || context.id != grid->context) continue;
    if (context.shared_window != 0 && range.address - context.shared_window < kWindowSize)
      return {range.address - context.shared_window, range.size, Space::kShared};
    if (context.local_window != 0 && range.address - context.local_window < kWindowSize)
      return {range.address - context.local_window, range.size, Space::kLocal};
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
