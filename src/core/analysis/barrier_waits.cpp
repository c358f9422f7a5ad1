#include "core/analysis/barrier_waits.h"

#include "base/failure.h"

namespace warpsight {

BarrierWaits::BarrierWaits(const std::vector<const LaneGroup*>& lane_groups, CodeMap& code) : code_(code) {
  for (const LaneGroup* lane_group : lane_groups) places_by_block_[lane_group->warp->block_idx].insert(lane_group->pc);
}

WaitPoint BarrierWaits::decode(const LaneGroup& lane_group) {
  const CodePlace place = code_.locate(lane_group.device->id, lane_group.grid, lane_group.pc);
  if (!place) return {};
  const ByteView bytes = place.module->cubin().code_of(*place.function);
  const int architecture = architecture_number(lane_group.device->arch);
  const WaitCode& code = functions_.try_emplace(place.function, bytes, architecture).first->second;
  const CodeAddress start = place.function->start;
  const std::uint64_t offset = lane_group.pc - start;
  WaitPoint point{
      start, lane_group.pc, code.barrier_behind(offset), {}, code.wait_loop_around(offset), code.is_warp_sync(offset)};
  if (!point.barrier) return point;
  point.instruction = start + point.barrier->offset;
  if (const auto end = MachineCode(bytes, architecture).end_of_loop_at(offset)) point.loop_end = start + *end;
  return point;
}

const WaitPoint& BarrierWaits::point_of(const LaneGroup& lane_group) {
  const auto [known, is_new] = known_.try_emplace(lane_group.pc);
  try {
    if (is_new) known->second = decode(lane_group);
  } catch (const Failure&) {
    known->second = {};  // Damaged code shows no wait.
  }
  return known->second;
}

bool BarrierWaits::is_waiting(const LaneGroup& lane_group) {
  const WaitPoint& point = point_of(lane_group);
  if (!point.barrier || point.barrier->is_cluster) return false;
  if (!point.loop_end && lane_group.pc == point.instruction + kInstructionSize) return true;

  // The warp may instead have passed the barrier. It has if none of its block is missing, or if another is further on
  // in the loop that begins here.
  const std::set<CodeAddress>& places = places_by_block_.at(lane_group.warp->block_idx);
  const auto further = places.upper_bound(lane_group.pc);
  return places.size() > 1 && (further == places.end() || *further > point.loop_end.value_or(kNoAddress));
}

Wait BarrierWaits::wait_of(const LaneGroup& lane_group) {
  const WaitPoint& point = point_of(lane_group);
  if (is_waiting(lane_group)) return Wait::kBarrier;
  if (point.is_warp_sync && lane_group.lanes != lane_group.warp->valid && !point.loop) return Wait::kWarpSync;
  if (!point.loop) return point.barrier && point.barrier->is_cluster ? Wait::kClusterBarrier : Wait::kNone;
  if (point.loop->kind == WaitLoop::Kind::kEmpty) return Wait::kEmptyLoop;
  return point.loop->kind == WaitLoop::Kind::kPoll ? Wait::kPoll : Wait::kMbarrier;
}

}  // namespace warpsight
