#include "client/job/local_ranks.h"

#include <algorithm>
#include <set>

#include "agent/protocol/environment.h"
#include "base/failure.h"
#include "os/process/agent_link.h"
#include "os/process/cuda_use.h"
#include "os/process/job_place.h"

namespace warpsight::job {
namespace {

struct Candidate {
  Rank member;
  pid_t pid = 0;
  std::vector<Process> ancestors;
  bool has_context = false;

  bool descends_from(pid_t other) const { return std::ranges::count(ancestors, other, &Process::pid) > 0; }
};

std::vector<Candidate> chosen_cuda_processes(const RankChoice& choice) {
  const std::vector<pid_t> with_agent = pids_with_agent_socket();
  std::vector<Candidate> candidates;
  for (const pid_t pid : all_pids()) {
    const bool has_context = has_context_thread(pid);
    if (!has_context && std::ranges::count(with_agent, pid) == 0) continue;
    const std::optional<Process> process = find_process(pid);
    // Our own helpers inherit a rank's variables.
    if (!process || process->name == protocol::kEngineProcessName || process->name == "warpsight") continue;
    const ProcessFacts facts = facts_of(pid);
    Candidate candidate{Rank(), pid, ancestors_of(*process), has_context};
    if (choice.launcher ? pid != choice.launcher && !candidate.descends_from(*choice.launcher) : !facts.job) continue;
    candidate.member.set_place(facts.job);
    if (choice.job && !is_part_of_job(candidate.member.job.value_or(""), *choice.job)) continue;
    candidate.member.node = facts.host;
    candidate.member.pid = pid;
    candidates.push_back(std::move(candidate));
  }
  return candidates;
}

}  // namespace

std::vector<Rank> find_local_ranks(const RankChoice& choice) {
  const std::vector<Candidate> candidates = chosen_cuda_processes(choice);
  std::vector<Rank> ranks;
  for (const Candidate& one : candidates) {
    // Launchers and a rank's helpers may start the driver, only to count the GPUs.
    const auto is_its_rank = [&one](const Candidate& other) {
      return other.descends_from(one.pid) ||
             (other.has_context && one.descends_from(other.pid) && other.member.rank == one.member.rank);
    };
    if (one.has_context || std::ranges::none_of(candidates, is_its_rank)) ranks.push_back(one.member);
  }
  return ranks;
}

void require_one_job(const std::vector<const Rank*>& members) {
  constexpr std::size_t kMostNamed = 8;
  std::set<std::string> ids;
  for (const Rank* member : members) {
    if (member->job) ids.insert(*member->job);
  }
  if (ids.size() <= 1) return;
  std::string names;
  std::size_t named = 0;
  for (auto id = ids.rbegin(); id != ids.rend() && named++ < kMostNamed; ++id) names += (named > 1 ? ", " : "") + *id;
  fail("there are ranks of {} jobs ({}{}); choose one with --job ID", ids.size(), names,
       ids.size() > kMostNamed ? ", ..." : "");
}

}  // namespace warpsight::job
