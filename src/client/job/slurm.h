#pragma once

#include "client/job/node.h"

namespace warpsight::job {

// A running job's allocation, reached by steps that overlap the job's own.
class SlurmJob {
 public:
  // `id` is as squeue shows it, with or without a step: 81, 81.0, 80_1 or 81+1. A part of a heterogeneous job
  // stands for the whole. Fails if it does not run.
  SlurmJob(const std::string& id, Milliseconds time_limit);

  // The step that a process of srun on this machine has started.
  static std::string step_of_srun(pid_t pid, Milliseconds time_limit);

  // As its ranks know it: an element of an array has a number of its own.
  const std::string& id() const { return id_; }

  // All is over after `request.timeout`. Nodes that fail end up in `ranks.unread`.
  // A member's node becomes Slurm's name for it if only a list is wanted.
  void ask(NodeRequest request, const std::string& program, std::size_t most_at_once, Merger& ranks) const;

  // srun with its options, for one task on each of `nodes`, which are of one part and have equally many GPUs.
  Command step_on(const std::vector<std::string>& nodes) const;

 private:
  // A job has several only if it is heterogeneous.
  struct Part {
    std::optional<std::string> het_group;
    std::map<std::string, std::uint32_t> gpus_by_node;
    bool has_gpus_by_node = true;  // And not by job or by task, which a step would inherit as its own request.
  };

  static Part part_in(std::string_view line);

  std::string id_;
  std::vector<Part> parts_;
};

}  // namespace warpsight::job
