#pragma once

#include "core/cubin/machine_code.h"
#include "core/debugger/goals.h"

namespace warpsight {

// Reads the code ahead of one thread, to find how far it can be let run.
class Route {
 public:
  // `goal` is null if the thread's present frame is of no interest. `stops` are never passed.
  Route(Debuggee& debuggee, const Thread& thread, const Goal* goal, const std::set<CodeSite>& stops);

  // False for code in no known module, and for the driver's own.
  bool is_readable() const { return place_ && place_.owner->is_drivers_own == 0; }
  MachineCode::Flow flow_at(CodeAddress address) const { return flow_at(place_, address); }
  bool follows_barrier() const;

  // The farthest instruction that the warp is certain to reach, or to exit before, while all other warps are frozen.
  // The thread's own if there is none.
  CodeAddress farthest_certain();

  // Where breakpoints catch the thread however it goes on. `return_address` is null in a kernel. Empty if the thread's
  // instruction must be single-stepped.
  std::set<CodeAddress> exits(std::optional<CodeAddress> return_address);

 private:
  MachineCode code_of(const CodePlace& place) const {
    return {place.module->cubin().code_of(*place.function), architecture_};
  }
  MachineCode::Flow flow_at(const CodePlace& place, CodeAddress address) const;
  CodePlace callee_at(const CodePlace& place, CodeAddress address);
  std::vector<CodeAddress> successors(const CodePlace& place, CodeAddress address) const;
  bool ends_by_itself(const CodePlace& place, CodeAddress address);
  bool always_returns(const CodePlace& function);
  bool must_look_at(CodeAddress address) const;
  std::optional<CodeAddress> other_frame_after(CodeAddress address);

  Debuggee& debuggee_;
  Thread thread_;
  const Goal* goal_;
  const std::set<CodeSite>& stops_;
  CodePlace place_;
  int architecture_;
  std::map<const Function*, bool> returns_;
};

}  // namespace warpsight
