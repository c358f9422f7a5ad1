#include "os/process/job_place.h"

#include <algorithm>
#include <format>
#include <functional>

#include "agent/protocol/ranks.h"
#include "base/descriptor.h"
#include "base/failure.h"
#include "base/text.h"
#include "os/process/agent_link.h"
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
};

LauncherFacts launcher_behind(const protocol::ChosenRank& chosen, pid_t pid, const JobClues& clues) {
  const ProcessEnvironment& environment = clues.variables;
  if (chosen.variable == nullptr)
    return {"nccl", torch_run_id(environment).value_or(std::format("nccl-{:08x}", clues.nccl.id >> 32))};
  const std::string_view variable = chosen.variable;
  if (variable == "RANK") return {environment["TORCHELASTIC_RUN_ID"] ? "torchrun" : "other", torch_run_id(environment)};
  if (variable == "OMPI_COMM_WORLD_RANK")
    return {"open-mpi", first_filled(environment, {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"})};
  if (environment["MPI_LOCALNRANKS"]) return {"mpich", hydra_address(pid)};
  if (variable == "SLURM_PROCID") return {"slurm", std::nullopt};
  return {"other", filled(environment, "PMIX_NAMESPACE")};
}

std::optional<protocol::AgentReply> ask_for_rank(pid_t pid) try {
  const bool is_stopped = find_process(pid).value_or(Process()).is_stopped();
  return is_stopped ? std::nullopt : ask_agent(pid, protocol::Operation::kStatus, 1);
} catch (const Failure&) {
  return std::nullopt;  // Whoever needs the agent will say what is wrong with it.
}

}  // namespace

JobClues job_clues_of(pid_t pid) {
  const std::optional<protocol::AgentReply> reply = ask_for_rank(pid);
  if (!reply || reply->rank.is_filled == 0) return {ProcessEnvironment::at_start(pid)};
  return {ProcessEnvironment::in_text({reply->rank.variables.data(), reply->rank.variables.size()}), reply->rank.nccl};
}

std::optional<JobPlace> job_place_of(pid_t pid, const JobClues& clues) {
  const ProcessEnvironment& environment = clues.variables;
  const auto chosen =
      protocol::choose_rank([&](const char* name) { return environment[name].value_or(""); }, clues.nccl);
  if (!chosen) return std::nullopt;
  LauncherFacts launcher = launcher_behind(*chosen, pid, clues);
  // People know a job by Slurm's id, whatever starts its ranks. Each step of srun counts its own ranks from 0.
  if (const auto slurm_job = first_filled(environment, {"SLURM_JOB_ID_HET_GROUP_0", "SLURM_JOB_ID", "SLURM_JOBID"})) {
    const auto step = launcher.name == "slurm" ? filled(environment, "SLURM_STEP_ID") : std::nullopt;
    launcher.id = step ? std::format("{}.{}", *slurm_job, *step) : *slurm_job;
  }
  JobPlace place{std::nullopt, chosen->rank, std::nullopt, launcher.name};
  if (launcher.id) place.id = plain_job_id(*launcher.id);
  if (chosen->size != 0) place.size = chosen->size;
  return place;
}

std::optional<JobPlace> job_place_of(pid_t pid) { return job_place_of(pid, job_clues_of(pid)); }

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
