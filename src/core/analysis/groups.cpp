#include "core/analysis/groups.h"

#include <ranges>

#include "core/analysis/barrier_waits.h"
#include "core/cubin/names.h"
#include "core/model/fault_kind.h"

namespace warpsight {
namespace {

// Lane groups at the very same instruction with the same callers.
struct Place {
  CodeAddress address{};
  const CallChain* callers = nullptr;
  bool is_waiting = false;

  auto operator<=>(const Place&) const = default;
};

// What makes two stacks the same to a reader: their lines, or their offsets where they have no lines.
using StackKey = std::vector<std::tuple<std::optional<std::string>, std::optional<std::string>, std::uint64_t>>;

StackKey key_of(const std::vector<Frame>& frames) {
  StackKey key;
  for (const Frame& frame : frames) key.emplace_back(frame.full_name, frame.file, frame.line.value_or(frame.offset));
  return key;
}

struct Gathering {
  Group group;
  std::map<const Warp*, int> warps;  // Each warp, with the number of its threads that are at this place.
  const Warp* first_warp = nullptr;
  std::uint64_t threads_at_shown_place = 0;

  void add(const std::vector<const LaneGroup*>& lane_groups, std::vector<Frame> frames) {
    std::uint64_t threads = 0;
    for (const LaneGroup* lane_group : lane_groups) {
      threads += std::popcount(lane_group->lanes);
      warps[lane_group->warp] += std::popcount(lane_group->lanes);
      group.callers_sampled |= lane_group->callers_sampled;
      consider_as_first(*lane_group);
    }
    group.threads += threads;
    group.warps = warps.size();
    if (threads > threads_at_shown_place) {
      threads_at_shown_place = threads;
      group.frames = std::move(frames);
    }
  }

  void consider_as_first(const LaneGroup& lane_group) {
    const Dim3 block = lane_group.warp->block_idx;
    const Dim3 thread = thread_after(lane_group.warp->first_thread, first_lane(lane_group.lanes),
                                     lane_group.grid ? lane_group.grid->block_dim : Dim3{});
    const auto order = [](Dim3 b, Dim3 t) { return std::tuple(b.z, b.y, b.x, t.z, t.y, t.x); };
    if (first_warp != nullptr && order(group.block_idx, group.thread_idx) < order(block, thread)) return;
    first_warp = lane_group.warp;
    group.block_idx = block;
    group.thread_idx = thread;
  }
};

std::vector<Gathering> gather(const StandsOfGrid& lane_groups, CodeMap& code) {
  BarrierWaits waits(lane_groups, code);
  std::map<Place, std::vector<const LaneGroup*>> places;
  for (const LaneGroup* lane_group : lane_groups) {
    // A warp that has trapped or asserted rests on the instruction after.
    const bool is_past = (lane_group->lanes & stopped_after_their_fault(*lane_group->warp)) != 0;
    const bool is_waiting = !is_past && waits.is_waiting(*lane_group);
    const CodeAddress shown =
        is_waiting ? waits.point_of(*lane_group).instruction : lane_group->pc - (is_past ? kInstructionSize : 0);
    places[{shown, lane_group->callers, is_waiting}].push_back(lane_group);
  }

  std::map<std::tuple<StackKey, bool, bool>, Gathering> by_stack;
  for (const auto& [place, at_place] : places) {
    const bool is_known = place.callers != nullptr;
    std::vector<Frame> frames = code.frames(lane_groups.front()->device->id, lane_groups.front()->grid, place.address,
                                            is_known ? *place.callers : CallChain());
    Gathering& gathering = by_stack[{key_of(frames), place.is_waiting, is_known}];
    gathering.group.callers_known = is_known;
    if (place.is_waiting) gathering.group.waiting_at = WaitKind::kBlockBarrier;
    gathering.add(at_place, std::move(frames));
  }
  std::vector<Gathering> gatherings;
  std::ranges::move(std::views::values(by_stack), std::back_inserter(gatherings));
  std::ranges::stable_sort(gatherings, std::greater(), [](const Gathering& one) { return one.group.threads; });
  return gatherings;
}

Kernel describe_kernel(const LaneGroup& lane_group, CodeMap& code) {
  Kernel kernel;
  kernel.device = raw(lane_group.device->id);
  kernel.grid_id = raw(lane_group.warp->grid);
  if (lane_group.grid == nullptr) return kernel;
  kernel.grid_dim = lane_group.grid->grid_dim;
  kernel.block_dim = lane_group.grid->block_dim;
  if (const CodePlace entry = code.locate(lane_group.device->id, lane_group.grid, lane_group.grid->entry)) {
    kernel.mangled = entry.function->mangled_name();
    kernel.full_name = demangled_name(*kernel.mangled);
    kernel.name = fold_templates(*kernel.full_name, "");
  }
  return kernel;
}

}  // namespace

std::vector<Kernel> group_threads(const Census& census, CodeMap& code, WarpGroups* warp_groups) {
  std::vector<Kernel> kernels;
  std::map<const Warp*, int> most_threads;
  std::size_t index = 0;
  for (const StandsOfGrid& lane_groups : lane_groups_by_grid(census)) {
    Kernel& kernel = kernels.emplace_back(describe_kernel(*lane_groups.front(), code));
    for (Gathering& gathering : gather(lane_groups, code)) {
      kernel.groups.push_back(std::move(gathering.group));
      for (const auto& [warp, threads] : gathering.warps) {
        if (warp_groups == nullptr || threads <= most_threads[warp]) continue;
        most_threads[warp] = threads;
        (*warp_groups)[warp] = index;
      }
      index++;
    }
  }
  return kernels;
}

std::vector<const Warp*> one_warp_of_each_group(const Census& census, CodeMap& code) {
  std::vector<const Warp*> warps;
  for (const StandsOfGrid& lane_groups : lane_groups_by_grid(census)) {
    for (const Gathering& gathering : gather(lane_groups, code)) warps.push_back(gathering.first_warp);
  }
  return warps;
}

}  // namespace warpsight
