#pragma once

#include "base/subprocess_pool.h"
#include "client/job/local_ranks.h"

// `warpsight job-node`: one node's share of a job report.
namespace warpsight::job {

struct NodeRequest {
  RankChoice choice;
  Milliseconds timeout{};  // The answer is on its way well before this.
  int looks = 2;
  std::optional<std::string> gpu;  // As --gpu.
  bool only_lists = false;
  // It greets under Slurm's name for the node, and starts at a line of input, which holds the milliseconds left.
  bool is_slurm_step = false;

  // What follows the program's name. No word needs quoting, so any number of shells may lie on the way.
  Command arguments() const;
};

// Reads the ranks at once, merges them, and prints the answer.
void answer_as_node(NodeRequest request);

}  // namespace warpsight::job
