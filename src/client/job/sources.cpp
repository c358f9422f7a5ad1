#include "client/job/sources.h"

#include <ranges>

#include "base/failure.h"
#include "base/text.h"
#include "client/job/ranges.h"
#include "client/job/saved.h"
#include "client/job/slurm.h"
#include "core/render/stack_text.h"
#include "os/process/diagnosis.h"

namespace warpsight::job {
namespace {

std::optional<std::string> job_of_first(const Merger& ranks) {
  return ranks.bins.empty() ? std::nullopt : ranks.bins.begin()->second.members.front().job;
}

Rank only_one_of_rank(const Merger& ranks, std::uint32_t rank) {
  std::vector<Rank> found;
  std::ranges::copy_if(ranks.listed, std::back_inserter(found), [rank](const Rank& one) { return one.rank == rank; });
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    fail("rank {} was not found, {}{}", rank,
         ranks.listed.empty() ? "nor any other of the job; 'warpsight ps' shows the jobs on a node"
                              : "only " + shortened(rank_ranges(ranks_of(ranks.listed)), false),
         ranks.unread.empty() ? "" : ". Not read: " + unread_text(ranks.unread.front()));
  }
  const std::string list = join(found, ", ", [](const Rank& one) {
    return std::format("{} on {} in job {}", one.pid.value_or(0), one.node.value_or("?"), one.job.value_or("?"));
  });
  fail("{} processes have rank {} ({}); choose one with --job, or by its pid", found.size(), rank,
       shortened(list, false));
}

}  // namespace

JobReport gather_job_report(Sources sources) {
  NodeRequest& request = sources.request;
  // srun's ranks are not its descendants.
  if (request.choice.launcher && require_process(*request.choice.launcher).name == "srun") {
    sources.slurm_job = SlurmJob::step_of_srun(*request.choice.launcher, request.timeout);
    request.choice.launcher.reset();
  }
  Merger ranks;
  std::optional<std::string> job = request.choice.job;
  if (sources.slurm_job) {
    const SlurmJob slurm(*sources.slurm_job, request.timeout);
    slurm.ask(request, sources.routes.program, sources.most_at_once, ranks);
    job = job.value_or(slurm.id());
  } else if (sources.has_routes()) {
    ask_hosts(sources.routes, request, sources.most_at_once, ranks);
  } else if (request.choice.launcher || sources.saved.empty()) {
    ask_this_node(request, ranks);
  }
  if (!sources.saved.empty()) read_saved(sources.saved, job ? job : job_of_first(ranks), ranks);
  return make_job_report(std::move(ranks), sources.slurm_job ? Coverage::kWholeJob : Coverage::kUnknown);
}

RankPlace find_rank(Sources sources, std::uint32_t rank, bool wants_terminal) {
  NodeRequest& request = sources.request;
  request.only_lists = true;
  Merger ranks;
  if (sources.has_routes()) {
    ask_hosts(sources.routes, request, sources.most_at_once, ranks);
    const Rank found = only_one_of_rank(ranks, rank);
    return {found.pid.value_or(0), std::bind_front(&Routes::command_on, sources.routes, found.node.value_or(""))};
  }
  ranks.listed = find_local_ranks(request.choice);
  const std::string job = request.choice.job.value_or("");
  if (std::ranges::count(ranks.listed, rank, &Rank::rank) > 0 || job.empty())
    return {only_one_of_rank(ranks, rank).pid.value_or(0), {}};

  const SlurmJob slurm = [&] {
    try {
      return SlurmJob(job, request.timeout);
    } catch (const Failure& failure) {
      fail("rank {} of job {} is not on this machine; --hosts names others to ask. As for Slurm: {}", rank, job,
           failure.what());
    }
  }();
  request.choice.job.reset();
  ranks.listed.clear();
  slurm.ask(request, sources.routes.program, sources.most_at_once, ranks);
  const Rank found = only_one_of_rank(ranks, rank);
  Command step = slurm.step_on({found.node.value_or("")});
  step.insert(step.end(), {wants_terminal ? "--pty" : "--unbuffered", sources.routes.program});
  return {found.pid.value_or(0), [step](const Command& arguments) {
            Command command = step;
            command.insert(command.end(), arguments.begin(), arguments.end());
            return command;
          }};
}

}  // namespace warpsight::job
