#include "core/analysis/census.h"

#include <numeric>
#include <ranges>

#include "core/model/fault_kind.h"

namespace warpsight {
namespace {

// About a tenth of a second on a live GPU.
constexpr std::size_t kReadBudget = 512;
constexpr std::size_t kSamplesPerFunction = 64;
constexpr std::size_t kFewestSamples = 4;
constexpr std::size_t kStandsPerRequest = 64;

template <typename Visit>
void for_each_place(const Warp& warp, Visit visit) {
  // Lanes that merely branched past a trap may rest where those that executed it do.
  const LaneMask stopped = stopped_after_their_fault(warp);
  for (LaneMask left = warp.valid; left != 0;) {
    const CodeAddress pc = warp.pcs[first_lane(left)];
    LaneMask lanes = 0;
    for (const std::uint32_t lane : SetBits(left)) lanes |= warp.pcs[lane] == pc ? lane_bit(lane) : 0;
    lanes &= (stopped & lane_bit(first_lane(left))) != 0 ? stopped : ~stopped;
    visit(lanes, pc);
    left &= ~lanes;
  }
}

std::size_t lane_count(const std::vector<LaneGroup>& lane_groups) {
  return std::accumulate(
      lane_groups.begin(), lane_groups.end(), std::size_t{0},
      [](std::size_t sum, const LaneGroup& lane_group) { return sum + std::popcount(lane_group.lanes); });
}

}  // namespace

Census::Census(Inspect& target, CodeMap& code, CallerDetail detail) : code_(code) {
  const CallChain* const no_callers = &*chains_.emplace().first;
  std::map<std::tuple<DeviceId, GridId, CodeAddress>, std::vector<LaneGroup>> called_by_function;
  std::size_t called_lanes = 0;
  for (const Device& device : target.devices()) {
    for (const Grid& grid : device.grids) code.locate(device.id, &grid, grid.entry);
    for (const Warp& warp : device.warps) {
      const Grid* grid = device.grid(warp.grid);
      for_each_place(warp, [&](LaneMask lanes, CodeAddress pc) {
        const CodePlace place = code.locate(device.id, grid, pc);
        if (place && place.function->is_kernel) {
          lane_groups_.push_back({&device, grid, &warp, lanes, pc, no_callers, false});
          return;
        }
        const CodeAddress function = place ? place.function->start : kNoAddress;
        called_by_function[{device.id, warp.grid, function}].push_back(
            {&device, grid, &warp, lanes, pc, nullptr, false});
        called_lanes += std::popcount(lanes);
      });
    }
  }

  const bool reads_all = detail == CallerDetail::kExact || !target.callers_are_costly() || called_lanes <= kReadBudget;
  for (const std::vector<LaneGroup>& called : std::views::values(called_by_function)) {
    const std::size_t share = std::clamp(kReadBudget / called_by_function.size(), kFewestSamples, kSamplesPerFunction);
    if (reads_all || lane_count(called) <= share) {
      read_every_lane(target, called);
    } else {
      read_samples(target, called, share);
    }
  }
}

std::vector<StandsOfGrid> lane_groups_by_grid(const Census& census) {
  std::map<std::pair<DeviceId, GridId>, StandsOfGrid> grids;
  for (const LaneGroup& lane_group : census.lane_groups())
    grids[{lane_group.device->id, lane_group.warp->grid}].push_back(&lane_group);
  const auto values = std::views::values(grids);
  return {values.begin(), values.end()};
}

const CallChain* Census::keep(std::optional<CallChain> chain, const LaneGroup& lane_group) {
  // A function that is not a kernel has a caller, so an empty chain means that it was not recorded.
  if (!chain || chain->empty()) return nullptr;
  const auto [kept, is_new] = chains_.insert(std::move(*chain));
  if (is_new) {
    for (const CodeAddress address : *kept) code_.locate(lane_group.device->id, lane_group.grid, call_before(address));
  }
  return &*kept;
}

void Census::read_every_lane(Inspect& target, const std::vector<LaneGroup>& called) {
  for (std::size_t start = 0; start < called.size(); start += kStandsPerRequest) {
    const auto batch = std::span(called).subspan(start, std::min(kStandsPerRequest, called.size() - start));
    std::vector<LaneRef> lanes;
    for (const LaneGroup& lane_group : batch) {
      for (const std::uint32_t lane : SetBits(lane_group.lanes)) lanes.push_back({lane_group.warp->ref, lane});
    }
    std::vector<std::optional<CallChain>> chains = target.callers(lanes);
    auto chain = chains.begin();
    for (LaneGroup lane_group : batch) {
      lane_group.callers_sampled = target.callers_were_sampled(lane_group.warp->ref);
      std::map<const CallChain*, LaneMask> lanes_by_callers;
      for (const std::uint32_t lane : SetBits(lane_group.lanes))
        lanes_by_callers[keep(std::move(*chain++), lane_group)] |= lane_bit(lane);
      for (const auto& [callers, mask] : lanes_by_callers) {
        lane_group.callers = callers;
        lane_group.lanes = mask;
        lane_groups_.push_back(lane_group);
      }
    }
  }
}

void Census::read_samples(Inspect& target, const std::vector<LaneGroup>& in_one_function, std::size_t count) {
  // A fixed stride would meet the same warp of every block, and miss kernels that give warps different jobs.
  count = std::min(count, in_one_function.size());
  const std::size_t stride = in_one_function.size() / count;
  std::vector<std::size_t> chosen;
  std::vector<LaneRef> lanes;
  for (std::size_t i = 0; i < count; i++) {
    const LaneGroup& lane_group = in_one_function[chosen.emplace_back((i * stride) + (i % stride))];
    lanes.push_back({lane_group.warp->ref, first_lane(lane_group.lanes)});
  }
  std::vector<std::optional<CallChain>> chains = target.callers(lanes);

  const std::size_t first = lane_groups_.size();
  lane_groups_.insert(lane_groups_.end(), in_one_function.begin(), in_one_function.end());
  const auto added = std::span(lane_groups_).subspan(first);
  std::set<const CallChain*> seen;
  for (std::size_t i = 0; i < count; i++) {
    added[chosen[i]].callers = *seen.insert(keep(std::move(chains[i]), added[chosen[i]])).first;
  }
  for (LaneGroup& lane_group : added) {
    if (seen.size() == 1) lane_group.callers = *seen.begin();
    lane_group.callers_sampled = true;
  }
}

}  // namespace warpsight
