#pragma once

#include "client/job/job_report.h"
#include "client/job/routes.h"

namespace warpsight::job {

// Where a job's ranks are to be found. Files may be added to any one of the other ways.
struct Sources {
  std::optional<std::string> slurm_job;
  Routes routes;
  NodeRequest request;
  std::vector<std::string> saved;
  std::size_t most_at_once = 0;

  bool has_routes() const { return !routes.hosts.empty() || routes.via; }
};

JobReport gather_job_report(Sources sources);

struct RankPlace {
  pid_t pid = 0;
  // Makes the command that runs warpsight with these arguments on its node; empty if that is this machine.
  std::function<Command(const Command&)> command_there;
};

// Asks `routes` if there are any. Otherwise it looks on this machine, and then asks Slurm.
RankPlace find_rank(Sources sources, std::uint32_t rank, bool wants_terminal);

}  // namespace warpsight::job
