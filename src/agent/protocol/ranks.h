#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

// What the agent and the commands must agree on about a process's rank.
namespace warpsight::protocol {

constexpr std::uint32_t kMostRanks = 1 << 20;

// The innermost launcher comes first: torchrun may run under srun.
constexpr std::array kRankVariables{"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"};

// Ranks and ranges such as "2-5", with commas between. The other ranks report their faults without a hold.
constexpr const char* kHoldRanksVariable = "WARPSIGHT_HOLD_RANKS";

struct RankRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
};

// Reads "3" or "2-5".
inline std::optional<RankRange> rank_range_in(std::string_view text) {
  const char* const start = text.data();
  const char* const end = start + text.size();
  RankRange range;
  std::from_chars_result read = std::from_chars(start, end, range.first);
  range.last = range.first;
  if (read.ec == std::errc() && read.ptr != end && *read.ptr == '-')
    read = std::from_chars(read.ptr + 1, end, range.last);
  if (read.ec != std::errc() || read.ptr != end || range.last < range.first || range.last >= kMostRanks)
    return std::nullopt;
  return range;
}

}  // namespace warpsight::protocol
