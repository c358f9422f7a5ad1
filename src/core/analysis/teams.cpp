#include "core/analysis/teams.h"

#include <ranges>

namespace warpsight {
namespace {

using Stands = std::vector<const Stand*>;

auto launch_order(Dim3 index) { return std::tuple(index.z, index.y, index.x); }

// Threads that rest behind a barrier which has all that it needs have only just been let through.
bool has_complete_barrier(const Stands& team, BarrierWaits& waits) {
  std::map<Dim3, std::set<const Warp*>> live;
  for (const Stand* stand : team) live[stand->warp->block_idx].insert(stand->warp);
  std::map<std::pair<Dim3, std::uint32_t>, std::map<const Warp*, LaneMask>> arrived;
  for (const Stand* stand : team) {
    const std::optional<BarrierInstruction>& barrier = waits.point_of(*stand).barrier;
    if (waits.wait_of(*stand) != Wait::kBarrier || !barrier || barrier->id.kind != WordSource::Kind::kNumber ||
        barrier->threads.kind != WordSource::Kind::kNumber)
      continue;
    auto& warps = arrived[{stand->warp->block_idx, barrier->id.number}];
    warps[stand->warp] |= stand->lanes;
    const std::size_t whole =
        std::ranges::count_if(warps, [](const auto& one) { return one.second == one.first->valid; });
    const std::uint32_t needed = barrier->threads.number / kLanesPerWarp;
    if (whole >= (needed != 0 ? needed : live[stand->warp->block_idx].size())) return true;
  }
  return std::ranges::all_of(team, [&](const Stand* stand) { return waits.wait_of(*stand) == Wait::kClusterBarrier; });
}

Stall stall_of(const Stands& team, BarrierWaits& waits) {
  unsigned seen = 0;
  for (const Stand* stand : team) seen |= 1U << raw(waits.wait_of(*stand));
  const auto has = [seen](Wait wait) { return (seen >> raw(wait) & 1) != 0; };
  if (has(Wait::kEmptyLoop)) return Stall::kEmptyLoop;
  if (has(Wait::kNone)) return std::has_single_bit(seen) ? Stall::kNone : Stall::kSomeWait;
  if (has(Wait::kBarrier) || has(Wait::kClusterBarrier)) {
    if (has_complete_barrier(team, waits)) return Stall::kNone;
  }
  return has(Wait::kMbarrier) ? Stall::kMbarrier : has(Wait::kPoll) ? Stall::kPolling : Stall::kBarriers;
}

std::vector<Member> members_of(Stands team, BarrierWaits& waits) {
  std::ranges::sort(team, {}, [](const Stand* stand) {
    return std::tuple(launch_order(stand->warp->block_idx), launch_order(stand->warp->first_thread),
                      first_lane(stand->lanes));
  });
  std::vector<Member> members;
  for (const Stand* stand : team) members.push_back({stand, waits.wait_of(*stand), waits.point_of(*stand)});
  return members;
}

std::size_t block_count(const Stands& team) {
  std::set<Dim3> blocks;
  for (const Stand* stand : team) blocks.insert(stand->warp->block_idx);
  return blocks.size();
}

Team most_stalled_in(const StandsOfGrid& stands, CodeMap& code) {
  BarrierWaits waits(stands, code);
  const bool is_by_cluster =
      std::ranges::any_of(stands, [&](const Stand* stand) { return waits.wait_of(*stand) == Wait::kClusterBarrier; });
  std::map<decltype(launch_order({})), Stands> teams;
  for (const Stand* stand : stands)
    teams[launch_order(is_by_cluster ? stand->warp->cluster_idx : stand->warp->block_idx)].push_back(stand);

  Team chosen;
  const Stands* worst = nullptr;
  const Stands* running = nullptr;
  for (const Stands& team : std::views::values(teams)) {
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
  for (const StandsOfGrid& stands : stands_by_grid(census)) {
    Team team = most_stalled_in(stands, code);
    if (worst.members.empty() || team.stall > worst.stall) worst = std::move(team);
  }
  return worst;
}

std::uint32_t warp_index(const Stand& stand) {
  const Dim3 thread = stand.warp->first_thread;
  const Dim3 shape = stand.grid != nullptr ? stand.grid->block_dim : Dim3{};
  return (thread.x + (shape.x * (thread.y + (shape.y * thread.z)))) / kLanesPerWarp;
}

}  // namespace warpsight
