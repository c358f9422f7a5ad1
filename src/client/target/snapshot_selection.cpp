#include "client/target/snapshot_selection.h"

#include <ranges>

#include "core/analysis/fault_sites.h"
#include "core/analysis/groups.h"

namespace warpsight {
namespace {

// When every warp of a full GPU faults, or code without lines gives thousands of groups, the snapshot must stay small.
constexpr std::size_t kMostWarpsOfAFault = 64;
constexpr std::size_t kMostGroups = 128;

void add_parameters(DumpSelection& selection, Inspect& target, CodeMap& code, const Device& device, const Grid& grid) {
  const CodePlace kernel = code.locate(device.id, &grid, grid.entry);
  const auto layout = kernel ? kernel.module->cubin().parameters_of(*kernel.function) : std::nullopt;
  if (!layout) return;
  if (auto bytes = target.parameters(device.id, grid.id, layout->bank_offset, layout->size)) {
    selection.parameters[{device.id, grid.id}] = {layout->bank_offset, std::move(*bytes)};
  }
}

}  // namespace

DumpSelection select_for_snapshot(Inspect& target, const Census& census, CodeMap& code) {
  DumpSelection selection;
  for (const LaneGroup& lane_group : census.lane_groups()) {
    DumpSelection::WarpDetail& detail = selection.warps[lane_group.warp->ref];
    detail.callers_sampled |= lane_group.callers_sampled;
    for (const std::uint32_t lane : SetBits(lane_group.lanes)) detail.callers[lane] = lane_group.callers;
  }
  const auto keep_details = [&selection](const std::vector<const Warp*>& warps, std::size_t most) {
    for (const Warp* warp : std::views::take(warps, static_cast<std::ptrdiff_t>(most)))
      selection.warps[warp->ref].with_registers_and_memory = true;
  };
  keep_details(one_warp_of_each_group(census, code), kMostGroups);
  for (const FaultSite& site : find_fault_sites(target.devices())) {
    code.locate(site.device->id, site.grid, site.address);
    keep_details(site.warps, kMostWarpsOfAFault);
  }
  for (const Device& device : target.devices()) {
    // cuda-gdb starts at the first warp that has faulted, or else the first of all, and gives up without its registers.
    const auto focus = std::ranges::min_element(
        device.warps, {}, [](const Warp& warp) { return std::pair(!warp.has_fault(), warp.ref); });
    if (focus != device.warps.end()) selection.warps[focus->ref].with_registers_and_memory = true;
    for (const Grid& grid : device.grids) add_parameters(selection, target, code, device, grid);
  }
  selection.modules = code.modules_in_use();
  return selection;
}

}  // namespace warpsight
