#include "core/analysis/teams.h"

#include <ranges>

namespace warpsight {
namespace {

using LaneGroups = std::vector<const LaneGroup*>;

auto launch_order(Dim3 index) { return std::tuple(index.z, index.y, index.x); }

// Threads that rest behind a barrier which has all that it needs have only just been let through.
bool has_complete_barrier(const LaneGroups& team, BarrierWaits& waits) {
  std::map<Dim3, std::set<const Warp*>> live;
  for (const LaneGroup* lane_group : team) live[lane_group->warp->block_idx].insert(lane_group->warp);
  std::map<std::pair<Dim3, std::uint32_t>, std::map<const Warp*, LaneMask>> arrived;
  for (const LaneGroup* lane_group : team) {
    const std::optional<BarrierInstruction>& barrier = waits.point_of(*lane_group).barrier;
    if (waits.wait_of(*lane_group) != Wait::kBarrier || !barrier || barrier->id.kind != WordSource::Kind::kNumber ||
        barrier->threads.kind != WordSource::Kind::kNumber)
      continue;
    auto& warps = arrived[{lane_group->warp->block_idx, barrier->id.number}];
    warps[lane_group->warp] |= lane_group->lanes;
    const std::size_t whole =
        std::ranges::count_if(warps, [](const auto& one) { return one.second == one.first->valid; });
    const std::uint32_t needed = barrier->threads.number / kLanesPerWarp;
    if (whole >= (needed != 0 ? needed : live[lane_group->warp->block_idx].size())) return true;
  }
  return std::ranges::all_of(
      team, [&](const LaneGroup* lane_group) { return waits.wait_of(*lane_group) == Wait::kClusterBarrier; });
}

Stall stall_of(const LaneGroups& team, BarrierWaits& waits) {
  unsigned seen = 0;
  for (const LaneGroup* lane_group : team) seen |= 1U << raw(waits.wait_of(*lane_group));
  const auto has = [seen](Wait wait) { return (seen >> raw(wait) & 1) != 0; };
  if (has(Wait::kEmptyLoop)) return Stall::kEmptyLoop;
  if (has(Wait::kNone)) return std::has_single_bit(seen) ? Stall::kNone : Stall::kSomeWait;
  if (has(Wait::kBarrier) || has(Wait::kClusterBarrier)) {
    if (has_complete_barrier(team, waits)) return Stall::kNone;
  }
  return has(Wait::kMbarrier) ? Stall::kMbarrier : has(Wait::kPoll) ? Stall::kPolling : Stall::kBarriers;
}

std::vector<TeamMember> members_of(LaneGroups team, BarrierWaits& waits) {
  std::ranges::sort(team, {}, [](const LaneGroup* lane_group) {
    return std::tuple(launch_order(lane_group->warp->block_idx), launch_order(lane_group->warp->first_thread),
                      first_lane(lane_group->lanes));
  });
  std::vector<TeamMember> members;
  for (const LaneGroup* lane_group : team)
    members.push_back({lane_group, waits.wait_of(*lane_group), waits.point_of(*lane_group)});
  return members;
}

std::size_t block_count(const LaneGroups& team) {
  std::set<Dim3> blocks;
  for (const LaneGroup* lane_group : team) blocks.insert(lane_group->warp->block_idx);
  return blocks.size();
}

Team most_stalled_in(const StandsOfGrid& lane_groups, CodeMap& code) {
  BarrierWaits waits(lane_groups, code);
  const bool is_by_cluster = std::ranges::any_of(
      lane_groups, [&](const LaneGroup* lane_group) { return waits.wait_of(*lane_group) == Wait::kClusterBarrier; });
  std::map<decltype(launch_order({})), LaneGroups> teams;
  for (const LaneGroup* lane_group : lane_groups)
    teams[launch_order(is_by_cluster ? lane_group->warp->cluster_idx : lane_group->warp->block_idx)].push_back(
        lane_group);

  Team chosen;
  const LaneGroups* worst = nullptr;
  const LaneGroups* running = nullptr;
  for (const LaneGroups& team : std::views::values(teams)) {
    const Stall stall = stall_of(team, waits);
    const std::size_t blocks = is_by_cluster ? block_count(team) : 1;
    chosen.resident_blocks += blocks;
    chosen.waiting_blocks += stall >= Stall::kPolling ? blocks : 0;
    if (running == nullptr && stall < Stall::kPolling) running = &team;
    if (worst != nullptr && stall <= chosen.stall) continue;
    worst = &team;
    chosen.stall = stall;
  }
  if (worst != nullptr) chosen.members = members_of(*worst, waits);
  if (running != nullptr && chosen.stall == Stall::kPolling) chosen.others_running = members_of(*running, waits);
  return chosen;
}

}  // namespace

Team most_stalled_team(const Census& census, CodeMap& code) {
  Team worst;
  for (const StandsOfGrid& lane_groups : lane_groups_by_grid(census)) {
    Team team = most_stalled_in(lane_groups, code);
    if (worst.members.empty() || team.stall > worst.stall) worst = std::move(team);
  }
  return worst;
}

std::uint32_t warp_index(const LaneGroup& lane_group) {
  const Dim3 thread = lane_group.warp->first_thread;
  const Dim3 shape = lane_group.grid != nullptr ? lane_group.grid->block_dim : Dim3{};
  return (thread.x + (shape.x * (thread.y + (shape.y * thread.z)))) / kLanesPerWarp;
}

}  // namespace warpsight
