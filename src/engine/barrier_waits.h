#pragma once

#include "engine/census.h"

namespace warpsight {

// Tells which threads of one grid wait at a block barrier. The driver does not say, so it is inferred: a waiting warp
// rests on the instruction after the barrier.
class BarrierWaits {
 public:
  BarrierWaits(const std::vector<const Stand*>& stands, CodeMap& code);

  bool is_waiting(const Stand& stand);

 private:
  struct AfterBarrier {
    std::optional<CodeAddress> loop_end;  // Set if a loop begins on that instruction.
  };

  const std::optional<AfterBarrier>& look_behind(const Stand& stand);

  CodeMap& code_;
  std::map<Dim3, std::set<CodeAddress>> places_by_block_;
  std::map<CodeAddress, std::optional<AfterBarrier>> known_;
};

}  // namespace warpsight
