#include "core/analysis/barrier_waits.h"

#include "base/failure.h"

namespace warpsight {

BarrierWaits::BarrierWaits(const std::vector<const Stand*>& stands, CodeMap& code) : code_(code) {
  for (const Stand* stand : stands) places_by_block_[stand->warp->block_idx].insert(stand->pc);
}

WaitPoint BarrierWaits::decode(const Stand& stand) {
  const CodePlace place = code_.locate(stand.device->id, stand.grid, stand.pc);
  if (!place) return {};
  const ByteView bytes = place.module->cubin().code_of(*place.function);
  const int architecture = architecture_number(stand.device->arch);
  const WaitCode& code = functions_.try_emplace(place.function, bytes, architecture).first->second;
  const CodeAddress start = place.function->start;
  const std::uint64_t offset = stand.pc - start;
  WaitPoint point{
      start, stand.pc, code.barrier_behind(offset), {}, code.wait_loop_around(offset), code.is_warp_sync(offset)};
  if (!point.barrier) return point;
  point.instruction = start + point.barrier->offset;
  if (const auto end = MachineCode(bytes, architecture).end_of_loop_at(offset)) point.loop_end = start + *end;
  return point;
}

const WaitPoint& BarrierWaits::point_of(const Stand& stand) {
  const auto [known, is_new] = known_.try_emplace(stand.pc);
  try {
    if (is_new) known->second = decode(stand);
  } catch (const Failure&) {
    known->second = {};  // Damaged code shows no wait.
  }
  return known->second;
}

bool BarrierWaits::is_waiting(const Stand& stand) {
  const WaitPoint& point = point_of(stand);
  if (!point.barrier || point.barrier->is_cluster) return false;
  if (!point.loop_end && stand.pc == point.instruction + kInstructionSize) return true;

  // The warp may instead have passed the barrier. It has if none of its block is missing, or if another is further on
  // in the loop that begins here.
  const std::set<CodeAddress>& places = places_by_block_.at(stand.warp->block_idx);
  const auto further = places.upper_bound(stand.pc);
  return places.size() > 1 && (further == places.end() || *further > point.loop_end.value_or(kNoAddress));
}

Wait BarrierWaits::wait_of(const Stand& stand) {
  const WaitPoint& point = point_of(stand);
  if (is_waiting(stand)) return Wait::kBarrier;
  if (point.is_warp_sync && stand.lanes != stand.warp->valid && !point.loop) return Wait::kWarpSync;
  if (!point.loop) return point.barrier && point.barrier->is_cluster ? Wait::kClusterBarrier : Wait::kNone;
  if (point.loop->kind == WaitLoop::Kind::kEmpty) return Wait::kEmptyLoop;
  return point.loop->kind == WaitLoop::Kind::kPoll ? Wait::kPoll : Wait::kMbarrier;
}

}  // namespace warpsight
