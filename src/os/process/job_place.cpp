#include "os/process/job_place.h"

#include <algorithm>
#include <format>
#include <functional>

#include "agent/protocol/ranks.h"
#include "base/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"
#include "os/process/process.h"

namespace warpsight {
namespace {

std::optional<std::string> filled(const ProcessEnvironment& environment, std::string_view name) {
  const std::optional<std::string> value = environment[name];
  return value == "" ? std::nullopt : value;
}

std::optional<std::string> first_filled(const ProcessEnvironment& environment,
                                        std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (auto value = filled(environment, name)) return value;
  }
  return std::nullopt;
}

// MPICH puts no id in the environment, but all proxies of a job report to one address.
std::optional<std::string> hydra_address(pid_t pid) {
  for (const Process& ancestor : ancestors_of(find_process(pid).value_or(Process()))) {
    if (ancestor.name != "hydra_pmi_proxy") continue;
    const std::string line = read_text(proc_path(ancestor.pid, "cmdline")).value_or("");
    const std::vector<std::string_view> words = split(line, {"\0", 1});
    const auto flag = std::ranges::find(words, "--control-port");
    if (words.end() - flag > 1) return std::string(flag[1]);
  }
  return std::nullopt;
}

std::optional<std::string> torch_run_id(const ProcessEnvironment& environment) {
  if (auto id = filled(environment, "TORCHELASTIC_RUN_ID"); id && id != "none") return id;
  const auto address = filled(environment, "MASTER_ADDR");
  if (!address) return std::nullopt;
  return std::format("{}:{}", *address, environment["MASTER_PORT"].value_or(""));
}

struct LauncherFacts {
  std::string name;
  std::optional<std::string> id;
  std::optional<std::string> size;
};

// srun sets the variables of PMI and PMIx too.
LauncherFacts launcher_behind(std::string_view rank_variable, pid_t pid, const ProcessEnvironment& environment) {
  if (rank_variable == "RANK") {
    return {environment["TORCHELASTIC_RUN_ID"] ? "torchrun" : "other", torch_run_id(environment),
            environment["WORLD_SIZE"]};
  }
  if (rank_variable == "OMPI_COMM_WORLD_RANK") {
    return {"open-mpi", first_filled(environment, {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}),
            environment["OMPI_COMM_WORLD_SIZE"]};
  }
  if (environment["MPI_LOCALNRANKS"]) return {"mpich", hydra_address(pid), environment["PMI_SIZE"]};
  if (environment["SLURM_PROCID"] == environment[rank_variable])
    return {"slurm", std::nullopt, environment["SLURM_STEP_NUM_TASKS"]};
  return {"other", filled(environment, "PMIX_NAMESPACE"), environment["PMI_SIZE"]};
}

}  // namespace

std::optional<JobPlace> job_place_of(pid_t pid, const ProcessEnvironment& environment) {
  const auto* variable = std::ranges::find_if(protocol::kRankVariables,
                                              [&](const char* name) { return filled(environment, name).has_value(); });
  if (variable == protocol::kRankVariables.end()) return std::nullopt;
  const auto rank = protocol::rank_range_in(environment[*variable].value_or(""));
  if (!rank || rank->first != rank->last) return std::nullopt;

  LauncherFacts launcher = launcher_behind(*variable, pid, environment);
  // People know a job by Slurm's id, whatever starts its ranks. Each step of srun counts its own ranks from 0.
  if (const auto slurm_job = first_filled(environment, {"SLURM_JOB_ID", "SLURM_JOBID"})) {
    const auto step = launcher.name == "slurm" ? filled(environment, "SLURM_STEP_ID") : std::nullopt;
    launcher.id = step ? std::format("{}.{}", *slurm_job, *step) : *slurm_job;
  }
  JobPlace place{std::nullopt, rank->first, std::nullopt, launcher.name};
  if (launcher.id) place.id = plain_job_id(*launcher.id);
  if (const auto size = leading_number<std::uint32_t>(launcher.size.value_or(""));
      size > place.rank && size <= protocol::kMostRanks)
    place.size = size;
  return place;
}

std::optional<JobPlace> job_place_of(pid_t pid) { return job_place_of(pid, ProcessEnvironment::at_start(pid)); }

bool is_part_of_job(std::string_view id, std::string_view wanted) {
  const bool is_slurms = id.find_first_not_of("0123456789.") == std::string_view::npos;
  return id == wanted || (is_slurms && id.substr(0, id.find('.')) == wanted);
}

std::string plain_job_id(std::string_view text) {
  constexpr std::size_t kLongest = 96;
  std::string id(text.substr(0, kLongest));
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("-.:@").find(letter) != std::string_view::npos;
  };
  std::ranges::replace_if(id, std::not_fn(is_plain), '_');
  return id;
}

}  // namespace warpsight
