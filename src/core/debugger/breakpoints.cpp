#include "core/debugger/breakpoints.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "agent/protocol/checks.h"
#include "core/expr/arithmetic.h"

namespace warpsight {
namespace {

bool counts_as_stop(Breakpoint& breakpoint) {
  breakpoint.hits++;
  if (breakpoint.hits_to_ignore == 0) return breakpoint.hits % breakpoint.stops_every == 0;
  breakpoint.hits_to_ignore--;
  return false;
}

LaneMask lanes_that_meet(const expr::Expression& condition, Debuggee& debuggee, KeptValues& kept, const Thread& leader,
                         std::size_t inlined) {
  LaneMask lanes = 0;
  for (const std::uint32_t lane : SetBits(leader.warp->active)) {
    FrameScope scope(debuggee, kept, leader.in_lane(lane), 0, inlined);
    const bool is_met = is_true(referent(evaluate(condition, scope), scope), scope);
    // Most warps of a large grid are ruled out by their block alone.
    if (lane == leader.lane && !scope.has_read_lane_state()) return is_met ? leader.warp->active : 0;
    lanes |= is_met ? lane_bit(lane) : 0;
  }
  return lanes;
}

}  // namespace

std::vector<Site> Breakpoint::sites() const {
  std::vector<Site> all;
  for (const InModule& module : std::views::values(modules))
    all.insert(all.end(), module.sites.begin(), module.sites.end());
  return all;
}

int Breakpoints::add(Breakpoint breakpoint) {
  all_.emplace(++last_number_, std::move(breakpoint));
  return last_number_;
}

Breakpoint& Breakpoints::at(int number) {
  if (!all_.contains(number)) fail("there is no breakpoint {}; 'info breakpoints' lists them", number);
  return all_.at(number);
}

void Breakpoints::remove(int number) {
  at(number);
  all_.erase(number);
}

std::vector<int> Breakpoints::resolve(CodeMap& code) {
  std::vector<int> changed;
  const std::vector<Module> modules = code.modules();
  for (auto& [number, breakpoint] : all_) {
    if (breakpoint.location.is_on_host()) continue;
    const std::size_t sites_before = breakpoint.sites().size();
    auto known = std::exchange(breakpoint.modules, {});
    for (const Module& module : modules) {
      if (module.is_drivers_own != 0) continue;
      const auto [old, is_new] = known.try_emplace({module.device, module.id});
      Breakpoint::InModule& found = breakpoint.modules[old->first] = std::move(old->second);
      // An image can be tens of megabytes, and PyTorch loads functions by the hundred.
      if (!found.may_hold || (!is_new && found.revision == module.revision)) continue;
      ModuleSymbols* symbols = code.symbols_of(module);
      found = {module.revision, symbols == nullptr || may_hold(*symbols, breakpoint.location), {}};
      if (symbols != nullptr && found.may_hold) found.sites = find_sites(*symbols, module.device, breakpoint.location);
    }
    if (breakpoint.sites().size() != sites_before) changed.push_back(number);
  }
  return changed;
}

void Breakpoints::forget_program() {
  for (Breakpoint& breakpoint : std::views::values(all_)) {
    breakpoint.modules.clear();
    breakpoint.launches_seen.clear();
  }
}

std::set<CodeSite> Breakpoints::enabled_sites() const {
  std::set<CodeSite> sites;
  for (const Breakpoint& breakpoint : std::views::values(all_)) {
    if (breakpoint.is_enabled)
      std::ranges::transform(breakpoint.sites(), std::inserter(sites, sites.end()), &Site::code);
  }
  return sites;
}

bool Breakpoints::has_any_on_gpu() const {
  return std::ranges::any_of(std::views::values(all_),
                             [](const Breakpoint& one) { return one.is_enabled && !one.location.is_on_host(); });
}

HostCatches Breakpoints::host_catches() const {
  HostCatches catches;
  for (const Breakpoint& one : std::views::values(all_)) {
    catches.api_errors |= one.is_enabled && one.location.kind == Location::Kind::kApiError;
    catches.nans |= one.is_enabled && one.location.kind == Location::Kind::kNan;
  }
  return catches;
}

std::optional<Hit> Breakpoints::examine(Debuggee& debuggee, KeptValues& kept, const std::vector<Thread>& arrivals,
                                        const std::optional<ThreadId>& focus, const Watcher& watcher) {
  std::multimap<CodeSite, std::pair<int, std::size_t>> by_site;
  for (const auto& [number, breakpoint] : all_) {
    for (const Site& site : breakpoint.is_enabled ? breakpoint.sites() : std::vector<Site>())
      by_site.emplace(site.code, std::pair(number, site.inlined));
  }
  const std::optional<Thread> focused = focus ? debuggee.find(*focus) : std::nullopt;
  std::optional<Hit> hit;
  for (const Thread& leader : arrivals) {
    if (watcher.is_interrupted()) break;
    const auto [first, last] = by_site.equal_range({leader.device->id, leader.pc()});
    bool has_stopped = false;
    for (const auto& [number, inlined] : std::ranges::subrange(first, last) | std::views::values) {
      Breakpoint& breakpoint = all_.at(number);
      const std::pair launch{leader.device->id, leader.warp->grid};
      if (breakpoint.launches_seen.contains(launch)) continue;
      LaneMask lanes = leader.warp->active;
      try {
        if (breakpoint.condition) lanes = lanes_that_meet(*breakpoint.condition, debuggee, kept, leader, inlined);
      } catch (const Failure& failure) {
        return Hit{leader, inlined, {number}, 1, std::format("Its condition could not be tested: {}.", failure.what())};
      }
      if (lanes != 0 && breakpoint.location.kind == Location::Kind::kLaunch) breakpoint.launches_seen.insert(launch);
      if (lanes == 0 || !counts_as_stop(breakpoint)) continue;
      if (breakpoint.log) {
        for (const std::uint32_t lane : SetBits(lanes)) {
          FrameScope scope(debuggee, kept, leader.in_lane(lane), 0, inlined);
          watcher.log(std::format("[{}] {}", text_of(leader.in_lane(lane).id()), breakpoint.log->text_in(scope)));
        }
        continue;
      }
      const bool has_focus = focused && focused->warp == leader.warp && (lanes & lane_bit(focused->lane)) != 0;
      if (!hit) hit = Hit{leader.in_lane(first_lane(lanes)), inlined, {}, 0, {}};
      if (has_focus) std::tie(hit->thread, hit->inlined) = std::pair(*focused, inlined);
      hit->breakpoints.insert(number);
      hit->warps += std::exchange(has_stopped, true) ? 0 : 1;
    }
  }
  if (hit) remove_temporary(hit->breakpoints);
  return hit;
}

std::set<int> Breakpoints::examine_api_error(const std::string& error, const Watcher& watcher) {
  const bool is_nan = error.starts_with(std::string(protocol::kFindingPrefix) + "nan ");
  if (!is_nan && error.starts_with(protocol::kFindingPrefix)) return {};
  const Location::Kind kind = is_nan ? Location::Kind::kNan : Location::Kind::kApiError;
  std::set<int> stopping;
  for (auto& [number, breakpoint] : all_) {
    if (!breakpoint.is_enabled || breakpoint.location.kind != kind || !counts_as_stop(breakpoint)) continue;
    if (breakpoint.log) {
      watcher.log(error);
    } else {
      stopping.insert(number);
    }
  }
  remove_temporary(stopping);
  return stopping;
}

void Breakpoints::remove_temporary(const std::set<int>& numbers) {
  std::erase_if(all_, [&numbers](const auto& one) { return one.second.is_temporary && numbers.contains(one.first); });
}

}  // namespace warpsight
