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

// The other variables by which a command knows a process's job, and finds its snapshots.
constexpr std::array kJobVariables{"WORLD_SIZE",
                                   "TORCHELASTIC_RUN_ID",
                                   "MASTER_ADDR",
                                   "MASTER_PORT",
                                   "OMPI_COMM_WORLD_SIZE",
                                   "OMPI_MCA_ess_base_jobid",
                                   "PMIX_NAMESPACE",
                                   "PMI_SIZE",
                                   "MPI_LOCALNRANKS",
                                   "SLURM_JOB_ID",
                                   "SLURM_JOBID",
                                   "SLURM_JOB_ID_HET_GROUP_0",
                                   "SLURM_STEP_ID",
                                   "SLURM_STEP_NUM_TASKS",
                                   "WARPSIGHT_SNAPSHOT_DIR",
                                   "XDG_STATE_HOME",
                                   "HOME"};

// In one of NCCL's communicators.
struct NcclPlace {
  std::uint64_t id;  // The same in all of its ranks.
  std::uint32_t rank;
  std::uint32_t size;
};

struct RankFacts {
  std::uint64_t is_filled;
  NcclPlace nccl;
  std::array<char, 3072> variables;  // Those of the two lists, each as NAME=VALUE with a zero after it.
};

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

struct ChosenRank {
  std::uint32_t rank = 0;
  std::uint32_t size = 0;          // 0 if it is unknown.
  const char* variable = nullptr;  // Null for NCCL's rank.
};

// A launcher's rank counts, unless NCCL has more ranks than that launcher has started: each of its tasks has then
// started ranks of its own. `value_of` gives a variable, or an empty text.
template <typename ValueOf>
std::optional<ChosenRank> choose_rank(ValueOf value_of, const NcclPlace& nccl) {
  const auto number_in = [&](const char* name) -> std::optional<std::uint32_t> {
    const auto range = rank_range_in(value_of(name));
    return range && range->first == range->last ? std::optional(range->first) : std::nullopt;
  };
  // A communicator that is smaller than PyTorch's world has only a part of the job.
  const bool has_world = nccl.size > 1 && nccl.size >= number_in("WORLD_SIZE").value_or(0);
  const auto nccls = has_world ? std::optional(ChosenRank{nccl.rank, nccl.size}) : std::nullopt;
  for (const char* variable : kRankVariables) {
    if (value_of(variable).empty()) continue;
    const std::optional<std::uint32_t> rank = number_in(variable);
    if (!rank) return nccls;
    const std::string_view name = variable;
    const bool is_sruns = name != "RANK" && name != "OMPI_COMM_WORLD_RANK" && value_of("MPI_LOCALNRANKS").empty() &&
                          number_in("SLURM_PROCID") == rank;
    const char* size_variable = name == "RANK"                   ? "WORLD_SIZE"
                                : name == "OMPI_COMM_WORLD_RANK" ? "OMPI_COMM_WORLD_SIZE"
                                : is_sruns                       ? "SLURM_STEP_NUM_TASKS"
                                                                 : "PMI_SIZE";
    const std::uint32_t size = number_in(size_variable).value_or(0);
    // A batch script has Slurm's rank 0, and no step.
    const bool has_fewer = size < nccl.size && (size != 0 || is_sruns);
    return nccls && has_fewer ? nccls
                              : ChosenRank{*rank, size > *rank ? size : 0, is_sruns ? "SLURM_PROCID" : variable};
  }
  return nccls;
}

}  // namespace warpsight::protocol
