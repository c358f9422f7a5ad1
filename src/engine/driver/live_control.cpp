#include "engine/driver/live_control.h"

#include <unistd.h>

#include "base/failure.h"

namespace warpsight {
namespace {

// Newer headers give the name to a new function, and keep the one that every driver has under another.
template <typename Table>
auto warp_resumer(const Table* table) {
  if constexpr (requires { table->resumeWarpsUntilPC60; }) {
    return table->resumeWarpsUntilPC60;
  } else {
    return table->resumeWarpsUntilPC;
  }
}

}  // namespace

void LiveControl::set_breakpoints(const std::set<CodeSite>& sites) {
  std::erase_if(breakpoints_, [&](const CodeSite& site) {
    // This fails only if the code has been unloaded, and the breakpoint with it.
    if (!sites.contains(site)) api_->unsetBreakpoint(raw(site.device), raw(site.address));
    return !sites.contains(site);
  });
  for (const CodeSite& site : sites) {
    if (breakpoints_.contains(site)) continue;
    api_.check(api_->setBreakpoint(raw(site.device), raw(site.address)),
               std::format("set a breakpoint at {:#x}", raw(site.address)));
    breakpoints_.insert(site);
    gpu_.planted().insert(site);
  }
}

std::set<CodeSite> LiveControl::sites_with_warps() const {
  std::set<CodeSite> sites;
  for (const Device& device : gpu_.devices()) {
    for (const Warp& warp : device.warps) {
      if (warp.at_breakpoint != 0) sites.insert({device.id, warp.active_pc()});
    }
  }
  return sites;
}

void LiveControl::resume() {
  // While a load is held the GPUs run, and a warp may have met a breakpoint that has just been removed.
  if (!attachment_.suspended_devices().empty()) {
    gpu_.planted() = breakpoints_;
    // On a shared GPU a warp can still be broken at the next stop, having never run.
    gpu_.planted().merge(sites_with_warps());
  }
  gpu_.forgiven().clear();
  attachment_.resume();
}

void LiveControl::step(LaneRef lane, bool is_trap) {
  if (!is_trap) gpu_.excuse_next_breaks();
  const auto [device, sm, slot] = lane.warp;
  std::uint64_t moved = 0;
  gpu_.forgiven().erase(lane.warp);
  // Stepping over a warp's own barrier would run its other lanes without any limit.
  api_.check(api_->singleStepWarp(raw(device), sm, slot, lane.lane, 1,
                                  CUDBG_SINGLE_STEP_FLAGS_NO_STEP_OVER_WARP_BARRIERS, &moved),
             "step");
}

void LiveControl::run_until(const std::vector<WarpRef>& warps, CodeAddress address) {
  if (warps.empty()) return;
  std::uint64_t mask = 0;
  for (const WarpRef warp : warps) {
    mask |= std::uint64_t{1} << gpu_.find(warp).second->ref.slot;
    gpu_.forgiven().erase(warp);
  }
  const WarpRef first = warps.front();
  gpu_.planted().insert({first.device, address});
  const CUDBGResult result = warp_resumer(api_.operator->())(raw(first.device), first.sm, mask, raw(address));
  if (result != CUDBG_ERROR_WARP_RESUME_NOT_POSSIBLE) return api_.check(result, "step");
  step({first, first_lane(gpu_.find(first).second->active)}, false);
}

void LiveControl::write(LaneRef lane, Space space, std::uint64_t address, ByteView bytes) {
  const auto [device, sm, slot] = lane.warp;
  const auto size = static_cast<std::uint32_t>(bytes.size());
  CUDBGResult result = CUDBG_ERROR_INVALID_MEMORY_ACCESS;
  switch (space) {
    case Space::kGeneric:
      result = api_->writeGenericMemory(raw(device), sm, slot, lane.lane, address, bytes.data(), size);
      break;
    case Space::kGlobal: result = api_->writeGlobalMemory(address, bytes.data(), size); break;
    case Space::kShared: result = api_->writeSharedMemory(raw(device), sm, slot, address, bytes.data(), size); break;
    case Space::kLocal:
      result = api_->writeLocalMemory(raw(device), sm, slot, lane.lane, address, bytes.data(), size);
      break;
    case Space::kParameter: result = api_->writeParamMemory(raw(device), sm, slot, address, bytes.data(), size); break;
    case Space::kConstant:
      if (const auto place = gpu_.constant_address(device, gpu_.find(lane.warp).second->grid, {address, size, space}))
        return write(lane, Space::kGlobal, *place, bytes);
  }
  const bool is_on_host = result == CUDBG_ERROR_ADDRESS_NOT_IN_DEVICE_MEM;
  if (is_on_host && pwrite(attachment_.host_memory(), bytes.data(), size, static_cast<off_t>(address)) == size) return;
  api_.check(result, std::format("write at {:#x}", address));
}

void LiveControl::write_register(LaneRef lane, Register target, std::uint32_t value) {
  const auto [device, sm, slot] = lane.warp;
  const std::string doing = "write " + target.name();
  if (target.file == Register::File::kGeneral)
    return api_.check(api_->writeRegister(raw(device), sm, slot, lane.lane, target.number, value), doing);
  if (target.file == Register::File::kUniform)
    return api_.check(api_->writeUniformRegister(raw(device), sm, slot, target.number, value), doing);
  std::optional<WarpRegisters> all = gpu_.registers(lane.warp);
  if (!all) fail("the driver could not {}", doing);
  std::vector<std::uint32_t>& predicates = (target.is_uniform() ? all->uniform : all->lanes.at(lane.lane)).predicates;
  if (target.number >= predicates.size()) fail("there is no {}", target.name());
  predicates[target.number] = value != 0 ? 1 : 0;
  const auto count = static_cast<std::uint32_t>(predicates.size());
  api_.check(target.is_uniform() ? api_->writeUniformPredicates(raw(device), sm, slot, count, predicates.data())
                                 : api_->writePredicates(raw(device), sm, slot, lane.lane, count, predicates.data()),
             doing);
}

}  // namespace warpsight
