#pragma once

#include <sys/types.h>

#include "client/job/merger.h"

namespace warpsight::job {

struct RankChoice {
  std::optional<std::string> job;
  std::optional<pid_t> launcher;  // Its CUDA descendants count even without a rank.
};

// The CUDA processes on this machine that are ranks, with or without the agent. It attaches to none.
std::vector<Rank> find_local_ranks(const RankChoice& choice);

// Fails, naming them, if the members are of several jobs.
void require_one_job(const std::vector<const Rank*>& members);

}  // namespace warpsight::job
