#include "core/analysis/culprit.h"

#include <map>
#include <utility>

#include <ranges>
#include "base/failure.h"
#include "base/text.h"

namespace warpsight {
namespace {

// The address with which each lane executed the instruction, for the lanes where that is certain.
struct LaneAddresses {
  std::map<std::uint32_t, std::uint64_t> by_lane;
  bool has_unknown_lanes = false;
  std::map<std::uint32_t, std::uint64_t> doubtful;  // For those, what the registers hold now.
};

LaneAddresses recover_addresses(const FaultingAccess& access, const AddressFormula& formula, const Warp& warp,
                                const WarpRegisters& registers) {
  const Guard guard(access.code[access.position].guard);
  const Guard predicate(access.operation.predicate);
  std::vector<Register> inputs = formula.inputs();
  for (const Guard& condition : {guard, predicate}) {
    if (condition.source) inputs.push_back(*condition.source);
  }
  // Diverged lanes share the uniform registers, and one path says nothing of what another has written to them.
  const bool uses_uniform = std::ranges::any_of(inputs, &Register::is_uniform);
  if (uses_uniform && warp.active != warp.valid) return {{}, true, {}};

  const PathsFrom paths(access.code, access.position);
  std::map<std::size_t, bool> is_intact_at;
  LaneAddresses found;
  found.has_unknown_lanes = paths.may_return();  // The registers could be those of a later call.
  for (const std::uint32_t lane : SetBits(warp.valid)) {
    const std::size_t position = (warp.pcs[lane] - access.function.start) / kInstructionSize;
    if (!paths.may_reach(position)) continue;
    const auto [is_intact, is_new] = is_intact_at.try_emplace(position);
    if (is_new) is_intact->second = paths.preserves(position, inputs);
    const RegisterReader own = reader_of(registers, lane);
    const auto address = formula.evaluate(own);
    const std::optional<bool> is_guarded_in = guard.holds(own);
    const std::optional<bool> takes_part = predicate.holds(own);
    if (!is_intact->second || !address || !is_guarded_in || !takes_part) {
      found.has_unknown_lanes = true;
      if (address) found.doubtful[lane] = *address;
    } else if (*is_guarded_in && *takes_part) {
      found.by_lane[lane] = *address;
    }
  }
  return found;
}

bool has_all_its_lanes(const Warp& warp, const Grid* grid) {
  if (grid == nullptr) return false;
  const auto exists = [&](std::uint32_t lane) {
    return thread_after(warp.first_thread, lane, grid->block_dim).z < grid->block_dim.z;
  };
  const auto count = static_cast<std::uint32_t>(std::popcount(warp.valid));
  return std::cmp_equal(count, std::countr_one(warp.valid)) && (count == kLanesPerWarp || !exists(count));
}

// A load often overwrites the low word of its own address. If only one lane's high word is that of the page which
// faulted, no other lane can have touched the page.
std::optional<std::uint32_t> lane_by_high_word(const FaultingAccess& access, const Warp& warp, const Grid* grid,
                                               const WarpRegisters& registers,
                                               const std::vector<std::uint64_t>& fault_pages) {
  const std::optional<AddressFormula> formula =
      access.operation.address ? access.operation.address->high_word() : std::nullopt;
  if (!formula || access.kind != FaultKind::kIllegalAddress || !access.is_only_warp || fault_pages.size() != 1)
    return std::nullopt;
  const LaneAddresses high_words = recover_addresses(access, *formula, warp, registers);
  const auto matches = [&](const auto& one) { return one.second == fault_pages.front() >> 32; };
  if (high_words.has_unknown_lanes || !has_all_its_lanes(warp, grid) ||
      std::ranges::count_if(high_words.by_lane, matches) != 1) {
    return std::nullopt;
  }
  return std::ranges::find_if(high_words.by_lane, matches)->first;
}

// The lane whose address lies far from those of all others, which lie close together.
std::optional<std::uint32_t> outlier_in(const std::map<std::uint32_t, std::uint64_t>& by_lane) {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> sorted;
  sorted.reserve(by_lane.size());
  for (const auto& [lane, address] : by_lane) sorted.emplace_back(address, lane);
  std::ranges::sort(sorted);
  if (sorted.size() < 3) return std::nullopt;
  const std::uint64_t low_gap = sorted[1].first - sorted.front().first;
  const std::uint64_t high_gap = sorted.back().first - sorted[sorted.size() - 2].first;
  const std::uint64_t gap = std::max(low_gap, high_gap);
  if (gap < kPageSize || sorted.back().first - sorted.front().first - gap > gap / 16) return std::nullopt;
  return (low_gap > high_gap ? sorted.front() : sorted.back()).second;
}

}  // namespace

Culprit find_culprit(Inspect& target, const FaultingAccess& access, const Warp& warp, const Grid* grid,
                     const std::vector<std::uint64_t>& fault_pages) {
  if (!access.operation.address) return {{}, {}, "warpsight cannot work out the address of this kind of instruction."};
  const std::optional<WarpRegisters> registers = target.registers(warp.ref);
  if (!registers) return {{}, {}, "The address is unknown: the warp's registers are not in this dump."};
  const LaneAddresses addresses = recover_addresses(access, *access.operation.address, warp, *registers);
  std::optional<MemoryRegion> window;
  if (access.kind == FaultKind::kLocalOutOfRange) window = target.local_memory({warp.ref, first_lane(warp.valid)});
  if (access.kind == FaultKind::kSharedOutOfRange) window = target.shared_memory(warp.ref);
  const std::uint64_t offset_mask = access.kind == FaultKind::kSharedOutOfRange ? kSharedOffsetMask : ~std::uint64_t{0};
  const std::uint64_t size = access.operation.size.value_or(1);
  const auto is_bad = [&](const auto& entry) {
    const std::uint64_t address = entry.second;
    return (access.kind == FaultKind::kMisalignedAddress && address % size != 0) ||
           (window && !window->holds(address & offset_mask, size)) ||
           (access.kind == FaultKind::kIllegalAddress && std::ranges::count(fault_pages, address & -kPageSize) > 0);
  };
  if (const auto bad = std::ranges::find_if(addresses.by_lane, is_bad); bad != addresses.by_lane.end())
    return {bad->first, bad->second, {}};
  if (addresses.by_lane.empty()) {
    // Registers that hold something else by now would look bad in all lanes, or in none.
    const auto bad = std::ranges::find_if(addresses.doubtful, is_bad);
    const bool stands_out = bad != addresses.doubtful.end() && !std::ranges::all_of(addresses.doubtful, is_bad);
    return {lane_by_high_word(access, warp, grid, *registers, fault_pages),
            {},
            "The exact address is unknown: the registers that held it may have been overwritten since.",
            stands_out ? bad->first : outlier_in(addresses.doubtful)};
  }
  // One of the lanes is at fault. If all used one address, or one page of global memory, then each is.
  const std::uint64_t grain = access.kind == FaultKind::kIllegalAddress ? kPageSize : 1;
  const std::uint32_t first = addresses.by_lane.begin()->first;
  const std::uint64_t first_address = addresses.by_lane.at(first);
  const bool are_alike = std::ranges::all_of(
      addresses.by_lane, [&](const auto& one) { return one.second / grain == first_address / grain; });
  if (are_alike && !addresses.has_unknown_lanes && has_all_its_lanes(warp, grid)) return {first, first_address, {}};
  const auto [low, high] = std::ranges::minmax(std::views::values(addresses.by_lane));
  return {{},
          {},
          std::format("Nothing here says which address is the bad one. The warp's run from {:#x} to {:#x}.", low, high),
          outlier_in(addresses.by_lane)};
}

std::optional<std::uint32_t> lane_out_of_stack(Inspect& target, const Warp& warp) {
  constexpr Register kStackPointer{Register::File::kGeneral, 1};
  const std::optional<WarpRegisters> registers = target.registers(warp.ref);
  const std::optional<MemoryRegion> stack = target.local_memory({warp.ref, first_lane(warp.valid)});
  if (!registers || !stack) return std::nullopt;
  for (const std::uint32_t lane : SetBits(warp.valid)) {
    const auto pointer = value_of(kStackPointer, registers->lanes[lane], registers->uniform);
    if (pointer && *pointer < stack->base) return lane;
  }
  return std::nullopt;
}

}  // namespace warpsight
