#pragma once

#include "core/analysis/barrier_waits.h"

// Finds the threads that best explain a hang. A team is a block, or a cluster whose blocks wait for each other.
namespace warpsight {

// The least alarming first.
enum class Stall : std::uint8_t { kNone, kSomeWait, kPolling, kMbarrier, kEmptyLoop, kBarriers };

struct TeamMember {
  const LaneGroup* lane_group;
  Wait wait;
  WaitPoint point;
};

struct Team {
  Stall stall = Stall::kNone;
  std::vector<TeamMember> members;         // In the order of their threads.
  std::vector<TeamMember> others_running;  // If all members wait in loops: the first block of the grid that does not.
  std::uint64_t resident_blocks = 0;
  std::uint64_t waiting_blocks = 0;  // Those in which no thread can go on.
};

// The first of the most alarming. It has no members if no kernel runs.
Team most_stalled_team(const Census& census, CodeMap& code);

constexpr bool is_at_barrier(Wait wait) {
  return wait == Wait::kBarrier || wait == Wait::kClusterBarrier || wait == Wait::kWarpSync;
}

// The warp's place in its block.
std::uint32_t warp_index(const LaneGroup& lane_group);

}  // namespace warpsight
