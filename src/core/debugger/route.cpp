#include "core/debugger/route.h"

#include <algorithm>

namespace warpsight {
namespace {

using Flow = MachineCode::Flow;

constexpr std::size_t kMostFunctionsRead = 64;

}  // namespace

Route::Route(Debuggee& debuggee, const Thread& thread, const Goal* goal, const std::set<CodeSite>& stops)
    : debuggee_(debuggee),
      thread_(thread),
      goal_(goal),
      stops_(stops),
      place_(debuggee.locate(thread, thread.pc())),
      architecture_(architecture_number(thread.device->arch)) {}

Flow Route::flow_at(const CodePlace& place, CodeAddress address) const {
  return place.function->contains(address) ? code_of(place).flow_at(address - place.function->start) : Flow::kIndirect;
}

bool Route::follows_barrier() const { return flow_at(thread_.pc() - kInstructionSize) == Flow::kBlockBarrier; }

CodePlace Route::callee_at(const CodePlace& place, CodeAddress address) {
  const std::uint64_t offset = address - place.function->start;
  if (const auto absolute = place.module->cubin().pointer_in_code(*place.function, offset))
    return debuggee_.locate(thread_, CodeAddress{*absolute});
  const std::optional<std::uint64_t> relative = code_of(place).call_target(offset);
  if (!relative) return {};
  const CodePlace callee = debuggee_.locate(thread_, place.function->start + *relative);
  // An optimiser also uses a call as a far jump.
  return callee && callee.function->start == place.function->start + *relative ? callee : CodePlace();
}

// Within the function. A call counts as returning.
std::vector<CodeAddress> Route::successors(const CodePlace& place, CodeAddress address) const {
  const MachineCode code = code_of(place);
  const std::uint64_t offset = address - place.function->start;
  const Flow flow = code.flow_at(offset);
  std::vector<CodeAddress> next;
  if (const std::optional<std::uint64_t> target = code.branch_target(offset))
    next.push_back(place.function->start + *target);
  const bool leaves =
      flow == Flow::kJump ||
      ((flow == Flow::kExit || flow == Flow::kReturn || flow == Flow::kTrapping) && !code.is_guarded(offset));
  if (!leaves) next.push_back(address + kInstructionSize);
  return next;
}

// True if the instruction needs no other warp, and hands the warp to no lanes that we have not looked at.
bool Route::ends_by_itself(const CodePlace& place, CodeAddress address) {
  switch (flow_at(place, address)) {
    case Flow::kWarpSync:
    case Flow::kExit: return thread_.warp->active == thread_.warp->valid;
    case Flow::kCall: return always_returns(callee_at(place, address));
    case Flow::kBlockBarrier:
    case Flow::kOtherWait:
    case Flow::kIndirect: return false;
    default: return true;
  }
}

// True for a function with no loop, no recursion and no breakpoint.
bool Route::always_returns(const CodePlace& function) {
  if (!function || returns_.size() == kMostFunctionsRead) return false;
  if (const auto [known, is_new] = returns_.try_emplace(function.function, false); !is_new) return known->second;
  for (std::set ahead{function.function->start}; !ahead.empty();) {
    const CodeAddress at = ahead.extract(ahead.begin()).value();
    if (stops_.contains({thread_.device->id, at}) || !ends_by_itself(function, at)) return false;
    for (const CodeAddress next : successors(function, at)) {
      if (next <= at) return false;
      ahead.insert(next);
    }
  }
  return returns_[function.function] = true;
}

bool Route::must_look_at(CodeAddress address) const {
  return address != thread_.pc() &&
         (stops_.contains({thread_.device->id, address}) || (goal_ != nullptr && !goal_->passes(place_, address)));
}

// Where a call or return at `address` leads. Running straight there saves one move of the GPU.
std::optional<CodeAddress> Route::other_frame_after(CodeAddress address) {
  const Flow flow = flow_at(address);
  if ((flow != Flow::kCall && flow != Flow::kReturn) || code_of(place_).is_guarded(address - place_.function->start))
    return std::nullopt;
  if (flow == Flow::kCall) {
    const CodePlace callee = callee_at(place_, address);
    return callee && callee.owner->is_drivers_own == 0 ? std::optional(callee.function->start) : std::nullopt;
  }
  const CallChain callers = debuggee_.callers(thread_);
  return callers.empty() ? std::nullopt : std::optional(callers.front());
}

CodeAddress Route::farthest_certain() {
  CodeAddress farthest = thread_.pc();
  std::set<CodeAddress> seen;
  // Paths part and meet again. Where only one is open, every thread comes by.
  for (std::set ahead{thread_.pc()}; !ahead.empty();) {
    const CodeAddress at = ahead.extract(ahead.begin()).value();
    if (!seen.insert(at).second || !place_.function->contains(at)) break;
    if (ahead.empty() && plantable(place_.module->cubin(), *place_.function, at) == at) farthest = at;
    const Flow flow = flow_at(at);
    const bool is_entered = flow == Flow::kCall && goal_ != nullptr && goal_->enters(callee_at(place_, at));
    if (must_look_at(at)) break;
    if (flow == Flow::kReturn || is_entered || !ends_by_itself(place_, at)) {
      const std::optional<CodeAddress> beyond =
          farthest == at && at != thread_.pc() ? other_frame_after(at) : std::nullopt;
      return beyond && !seen.contains(*beyond) ? *beyond : farthest;
    }
    const std::vector<CodeAddress> next = successors(place_, at);
    if (std::ranges::any_of(next, [&](CodeAddress one) { return seen.contains(one); })) break;
    ahead.insert(next.begin(), next.end());
  }
  return farthest;
}

std::set<CodeAddress> Route::exits(std::optional<CodeAddress> return_address) {
  std::set<CodeAddress> exits;
  std::set seen{thread_.pc()};
  for (std::vector ahead{thread_.pc()}; !ahead.empty();) {
    const CodeAddress at = ahead.back();
    ahead.pop_back();
    if (!place_.function->contains(at)) continue;
    const Flow flow = flow_at(at);
    const bool needs_single_step =
        flow == Flow::kIndirect || flow == Flow::kExit || (flow == Flow::kCall && goal_->enters(callee_at(place_, at)));
    if (needs_single_step && at == thread_.pc() && thread_.is_active()) return {};
    if (needs_single_step || must_look_at(at)) {
      exits.insert(plantable(place_.module->cubin(), *place_.function, at));
      continue;
    }
    if (flow == Flow::kReturn && return_address) exits.insert(*return_address);
    std::ranges::copy_if(successors(place_, at), std::back_inserter(ahead),
                         [&seen](CodeAddress next) { return seen.insert(next).second; });
  }
  // A loop without any way out: the user will have to interrupt.
  if (exits.empty()) exits.insert(plantable(place_.module->cubin(), *place_.function, thread_.pc()));
  return exits;
}

}  // namespace warpsight
