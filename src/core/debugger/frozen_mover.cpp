#include "core/debugger/frozen_mover.h"

#include <algorithm>

namespace warpsight {
namespace {

using Flow = MachineCode::Flow;

bool is_converged(const Thread& leader) { return leader.warp->active == leader.warp->valid; }

}  // namespace

bool FrozenMover::may_wait_at_barrier(const Thread& leader) {
  const auto past = past_barrier_.find(leader.warp->ref);
  if (leader.warp->at_breakpoint != 0 || (past != past_barrier_.end() && past->second == leader.pc())) return false;
  const std::set<CodeSite> none;
  const Route route(debuggee_, leader, nullptr, none);
  return route.is_readable() && route.follows_barrier();
}

bool FrozenMover::advance(const Thread& thread, const Goal& goal, const std::set<CodeSite>& stops) {
  const Thread leader = thread.is_active() ? thread : Thread::leading(*thread.device, *thread.warp);
  if (may_wait_at_barrier(leader)) {
    // Whether it still waits is certain only if the whole block is here.
    const std::vector<Thread> block = debuggee_.warps_of_block(leader);
    const CodeAddress barrier = leader.pc() - kInstructionSize;
    const bool is_all_here = std::ranges::all_of(
        block, [&](const Thread& mate) { return mate.pc() == barrier || mate.pc() == leader.pc(); });
    return is_all_here && help_over_barrier(leader, barrier, stops);
  }
  const Route route(debuggee_, leader, nullptr, stops);
  if (route.is_readable() && route.flow_at(leader.pc()) == Flow::kBlockBarrier)
    return help_over_barrier(leader, leader.pc(), stops);
  const bool is_of_interest = thread.is_active() && debuggee_.callers(thread).size() <= goal.depth();
  return move_along(leader, is_of_interest ? &goal : nullptr, stops, {});
}

bool FrozenMover::move_along(const Thread& leader, const Goal* goal, const std::set<CodeSite>& stops,
                             const std::vector<Thread>& company) {
  Route route(debuggee_, leader, goal, stops);
  std::vector<WarpRef> warps{leader.warp->ref};
  past_barrier_.erase(leader.warp->ref);
  if (!route.is_readable()) {
    // The warp is in the driver's own code, such as printf or malloc, so it runs to the return.
    const CallChain callers = debuggee_.callers(leader);
    if (!callers.empty()) debuggee_.control().run_until(warps, callers.front());
    return !callers.empty();
  }
  const Flow flow = route.flow_at(leader.pc());
  if (flow == Flow::kBlockBarrier || flow == Flow::kOtherWait) return false;
  const CodeAddress farthest = route.farthest_certain();
  if (farthest == leader.pc()) {
    debuggee_.control().step(leader.ref(), flow == Flow::kTrapping);
    return true;
  }
  for (const Thread& mate : company) {
    if (mate.warp != leader.warp && mate.pc() == leader.pc() && is_converged(mate)) warps.push_back(mate.warp->ref);
  }
  debuggee_.control().run_until(warps, farthest);
  return true;
}

bool FrozenMover::help_over_barrier(const Thread& leader, CodeAddress barrier, const std::set<CodeSite>& stops) {
  const std::vector<Thread> block = debuggee_.warps_of_block(leader);
  const CodeAddress after = barrier + kInstructionSize;
  std::vector<Thread> late;
  for (const Thread& mate : block) {
    const bool is_waiting = may_wait_at_barrier(mate);
    if (is_waiting && mate.pc() != after) return false;
    if (!is_waiting && mate.pc() != barrier) late.push_back(mate);
  }
  if (!late.empty()) return move_along(late.front(), nullptr, stops, late);
  // Lanes that are elsewhere might never come.
  if (!std::ranges::all_of(block, is_converged)) return false;
  const auto first = std::ranges::find(block, barrier, &Thread::pc);
  for (const Thread& mate : block) past_barrier_[mate.warp->ref] = after;
  // The driver takes the rest of the block along.
  if (first != block.end()) debuggee_.control().step(first->ref(), false);
  return true;
}

}  // namespace warpsight
