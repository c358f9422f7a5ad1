#include "engine/barrier_waits.h"

#include "base/failure.h"
#include "symbols/machine_code.h"

namespace warpsight {

BarrierWaits::BarrierWaits(const std::vector<const Stand*>& stands, CodeMap& code) : code_(code) {
  for (const Stand* stand : stands) places_by_block_[stand->warp->block_idx].insert(stand->pc);
}

const std::optional<BarrierWaits::AfterBarrier>& BarrierWaits::look_behind(const Stand& stand) {
  const auto [known, is_new] = known_.try_emplace(stand.pc);
  if (!is_new) return known->second;
  const CodePlace place = code_.locate(stand.device->id, stand.grid, stand.pc);
  if (!place || stand.pc == place.function->start) return known->second;
  try {
    const MachineCode code(place.module->cubin().code_of(*place.function), architecture_number(stand.device->arch));
    const std::uint64_t offset = stand.pc - place.function->start;
    if (code.waits_at_block_barrier(offset - kInstructionSize)) {
      known->second.emplace();
      if (const auto end = code.end_of_loop_at(offset)) known->second->loop_end = place.function->start + *end;
    }
  } catch (const Failure&) {
    known->second.reset();  // Damaged code shows no barrier.
  }
  return known->second;
}

bool BarrierWaits::is_waiting(const Stand& stand) {
  const std::optional<AfterBarrier>& barrier = look_behind(stand);
  if (!barrier) return false;
  if (!barrier->loop_end) return true;

  // The warp may instead be going round the loop. It is, if its block has passed the barrier: either another warp is
  // further on in the loop, or none is missing.
  const std::set<CodeAddress>& places = places_by_block_.at(stand.warp->block_idx);
  const auto further = places.upper_bound(stand.pc);
  return places.size() > 1 && (further == places.end() || *further > *barrier->loop_end);
}

}  // namespace warpsight
