#include "core/debugger/breakpoints.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "agent/protocol/checks.h"
#include "base/text.h"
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

// A variable costs a driver call in each thread, which in a large grid looks like a hang.
void report_progress(int number, Breakpoint& breakpoint, std::chrono::nanoseconds spent,
                     const Breakpoints::Watcher& watcher) {
  constexpr std::chrono::seconds kInterval{2};
  breakpoint.warps_tested++;
  breakpoint.time_unreported += spent;
  if (breakpoint.time_unreported < kInterval) return;
  breakpoint.time_unreported = {};
  const bool uses_coordinates = breakpoint.condition && breakpoint.condition->text.starts_with('@');
  watcher.log(std::format(
      "Breakpoint {}: its condition has been tested in {}.{}", number, counted(breakpoint.warps_tested, "warp"),
      uses_coordinates ? "" : " It is quicker if it starts with @blockIdx(x,y,z) or @threadIdx(x,y,z)."));
}

// In the innermost of the thread's frames that knows its names: the store may be in a helper, such as atomicAdd.
bool is_met_by(const expr::Expression& condition, Debuggee& debuggee, KeptValues& kept,
               const std::optional<Thread>& thread) {
  const std::vector<StackFrame> frames = thread ? debuggee.stack(*thread) : std::vector<StackFrame>(1);
  for (const StackFrame& frame : frames) {
    try {
      FrameScope scope(debuggee, kept, thread, frame.physical, frame.inlined);
      return is_true(referent(evaluate(condition, scope), scope), scope);
    } catch (const Failure&) {
      if (&frame == &frames.back()) throw;
    }
  }
  return true;
}

std::vector<Site> sites_of(const Breakpoint& breakpoint, ModuleSymbols& symbols, DeviceId device) {
  if (!breakpoint.watch) return find_sites(symbols, device, breakpoint.location);
  std::vector<Site> sites;
  for (const CodeAddress address : breakpoint.watch->sites_in(symbols)) sites.push_back({{device, address}, 0, {}});
  return sites;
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
      if (module.is_drivers_own != 0 || (breakpoint.watch && !breakpoint.watch->is_in(module))) continue;
      const auto [old, is_new] = known.try_emplace({module.device, module.id});
      Breakpoint::InModule& found = breakpoint.modules[old->first] = std::move(old->second);
      // An image can be tens of megabytes, and PyTorch loads functions by the hundred.
      if (!found.may_hold || (!is_new && found.revision == module.revision)) continue;
      ModuleSymbols* symbols = code.symbols_of(module);
      found = {module.revision, symbols == nullptr || breakpoint.watch || may_hold(*symbols, breakpoint.location), {}};
      if (symbols != nullptr && found.may_hold) found.sites = sites_of(breakpoint, *symbols, module.device);
    }
    if (breakpoint.sites().size() != sites_before) changed.push_back(number);
  }
  return changed;
}

void Breakpoints::forget_program() {
  std::erase_if(all_, [](const auto& one) { return one.second.watch != nullptr; });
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

bool Breakpoints::has_watch() const {
  return std::ranges::any_of(std::views::values(all_), [](const Breakpoint& one) { return one.watch != nullptr; });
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
    for (const Site& site : breakpoint.is_enabled && !breakpoint.watch ? breakpoint.sites() : std::vector<Site>())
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
      const auto start = std::chrono::steady_clock::now();
      try {
        if (breakpoint.condition) lanes = lanes_that_meet(*breakpoint.condition, debuggee, kept, leader, inlined);
      } catch (const Failure& failure) {
        return Hit{leader, inlined, {number}, 1, std::format("Its condition could not be tested: {}.", failure.what())};
      }
      if (breakpoint.condition) report_progress(number, breakpoint, std::chrono::steady_clock::now() - start, watcher);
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

std::optional<Store> Breakpoints::store_ahead(const Thread& leader) {
  for (const Breakpoint& one : std::views::values(all_)) {
    if (std::optional<Store> store = one.is_enabled && one.watch ? one.watch->store_ahead(leader) : std::nullopt)
      return store;
  }
  return std::nullopt;
}

WatchNews Breakpoints::examine_watches(Debuggee& debuggee, KeptValues& kept, const Store* store) {
  WatchNews news;
  std::set<int> ended;
  std::set<int> stopping;
  for (auto& [number, breakpoint] : all_) {
    if (!breakpoint.watch || !breakpoint.is_enabled) continue;
    if (const std::string why = breakpoint.watch->ending(); !why.empty()) {
      news.notes.push_back(std::format("Watchpoint {} on {} is deleted: {}.", number, breakpoint.location.text(), why));
      ended.insert(number);
      continue;
    }
    std::optional<Change> change = breakpoint.watch->look(store);
    if (!change) continue;
    try {
      const std::optional<Thread> writer = change->writer ? debuggee.find(*change->writer) : std::nullopt;
      if (breakpoint.condition && !is_met_by(*breakpoint.condition, debuggee, kept, writer)) continue;
      if (!counts_as_stop(breakpoint)) continue;
    } catch (const Failure& failure) {
      news.notes.push_back(std::format("Its condition could not be tested: {}.", failure.what()));
    }
    change->breakpoint = number;
    stopping.insert(number);
    news.changes.push_back(std::move(*change));
  }
  for (const int number : ended) all_.erase(number);
  remove_temporary(stopping);
  return news;
}

void Breakpoints::accept_assignments() {
  for (const Breakpoint& one : std::views::values(all_)) {
    if (one.watch && one.is_enabled) one.watch->accept_assignments();
  }
}

void Breakpoints::remove_temporary(const std::set<int>& numbers) {
  std::erase_if(all_, [&numbers](const auto& one) { return one.second.is_temporary && numbers.contains(one.first); });
}

}  // namespace warpsight
