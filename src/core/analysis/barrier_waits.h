#pragma once

#include "core/analysis/census.h"
#include "core/cubin/wait_code.h"

namespace warpsight {

enum class Wait : std::uint8_t { kNone, kBarrier, kClusterBarrier, kWarpSync, kMbarrier, kPoll, kEmptyLoop };

// What the code says of a thread that rests at one address.
struct WaitPoint {
  CodeAddress function{};
  CodeAddress instruction{};  // The one that it would be waiting on.
  std::optional<BarrierInstruction> barrier;
  std::optional<CodeAddress> loop_end;  // Set if a loop begins just after that barrier.
  std::optional<WaitLoop> loop;
  bool is_warp_sync = false;
};

// Tells what the threads of one grid wait for. The driver does not say, so it is inferred from where they rest.
class BarrierWaits {
 public:
  BarrierWaits(const std::vector<const LaneGroup*>& lane_groups, CodeMap& code);

  // At a block barrier, named or not.
  bool is_waiting(const LaneGroup& lane_group);

  Wait wait_of(const LaneGroup& lane_group);
  const WaitPoint& point_of(const LaneGroup& lane_group);

 private:
  WaitPoint decode(const LaneGroup& lane_group);

  CodeMap& code_;
  std::map<Dim3, std::set<CodeAddress>> places_by_block_;
  std::map<const Function*, WaitCode> functions_;
  std::map<CodeAddress, WaitPoint> known_;
};

}  // namespace warpsight
