#pragma once

#include "core/debugger/route.h"

namespace warpsight {

// Moves one warp while the others stay frozen. The driver cannot be interrupted in that, so each move is one that the
// code shows will end.
class FrozenMover {
 public:
  explicit FrozenMover(Debuggee& debuggee) : debuggee_(debuggee) {}

  // One move that brings the thread nearer to its goal: its own, that of other lanes which its warp runs first, or
  // that of a warp which it waits for at a barrier. False if it waits for something else.
  bool advance(const Thread& thread, const Goal& goal, const std::set<CodeSite>& stops);

  void note_free_run() { past_barrier_.clear(); }
  // Such a warp must not be stepped.
  bool may_wait_at_barrier(const Thread& leader);

 private:
  bool move_along(const Thread& leader, const Goal* goal, const std::set<CodeSite>& stops,
                  const std::vector<Thread>& company);
  bool help_over_barrier(const Thread& leader, CodeAddress barrier, const std::set<CodeSite>& stops);

  Debuggee& debuggee_;
  // A warp rests after a barrier both while it waits and when it has passed. These are known to have passed.
  std::map<WarpRef, CodeAddress> past_barrier_;
};

}  // namespace warpsight
