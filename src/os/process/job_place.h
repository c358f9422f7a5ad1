#pragma once

#include "agent/protocol/ranks.h"
#include "core/model/gpu_state.h"
#include "os/process/process_environment.h"

namespace warpsight {

struct JobClues {
  ProcessEnvironment variables;
  protocol::NcclPlace nccl{};
};

// From its agent, which sees what the program has set itself. /proc has only what it started with, and not even that
// after setproctitle.
JobClues job_clues_of(pid_t pid);

// Null if the process has no rank.
std::optional<JobPlace> job_place_of(pid_t pid, const JobClues& clues);
std::optional<JobPlace> job_place_of(pid_t pid);

// A Slurm job's id also stands for its steps.
bool is_part_of_job(std::string_view id, std::string_view wanted);

// `text` with '_' for all that a shell or a file name would not take as it is. Every job's id is written so.
std::string plain_job_id(std::string_view text);

}  // namespace warpsight
