#include "core/analysis/fault_sites.h"

#include <ranges>

#include "core/model/fault_kind.h"

namespace warpsight {
namespace {

CodeAddress fault_address(const Warp& warp) {
  const LaneMask stopped = stopped_after_their_fault(warp);
  return stopped != 0 ? warp.pcs[first_lane(stopped)] - kInstructionSize : warp.error_pc;
}

std::vector<FaultSite> sites_on(const Device& device) {
  std::vector<const Warp*> faulted;
  for (const Warp& warp : device.warps) {
    if (warp.has_fault()) faulted.push_back(&warp);
  }
  std::ranges::sort(faulted, {}, [](const Warp* warp) {
    const Dim3 block = warp->block_idx;
    const Dim3 thread = warp->first_thread;
    return std::tuple(warp->grid, block.z, block.y, block.x, thread.z, thread.y, thread.x);
  });

  std::map<std::pair<CodeAddress, ExceptionCode>, FaultSite> sites;
  const auto site_at = [&](CodeAddress address, ExceptionCode exception, const Grid* grid) -> FaultSite& {
    return sites.try_emplace({address, exception}, FaultSite{&device, grid, exception, address, {}, 0}).first->second;
  };
  std::set<std::pair<std::uint32_t, ExceptionCode>> explained;
  for (const Warp* warp : faulted) {
    site_at(fault_address(*warp), warp->exception, device.grid(warp->grid)).warps.push_back(warp);
    explained.emplace(warp->ref.sm, warp->exception);
  }
  for (const SmException& held : device.sm_exceptions) {
    if (!explained.contains({held.sm, held.exception})) site_at(held.error_pc, held.exception, nullptr).exited_warps++;
  }
  const auto values = std::views::values(sites);
  return {values.begin(), values.end()};
}

}  // namespace

std::vector<FaultSite> find_fault_sites(const std::vector<Device>& devices) {
  std::vector<FaultSite> all;
  for (const Device& device : devices) {
    std::vector<FaultSite> sites = sites_on(device);
    std::ranges::stable_sort(sites, {}, [](const FaultSite& site) {
      return std::tuple(site.address == kNoAddress, site.grid != nullptr ? site.grid->id : GridId{},
                        -std::ssize(site.warps));
    });
    std::ranges::move(sites, std::back_inserter(all));
  }
  return all;
}

}  // namespace warpsight
