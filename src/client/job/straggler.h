#pragma once

#include "client/job/communicators.h"

namespace warpsight::job {

// The rank that comes last to most collectives of a communicator, by enough to slow the job. The stages of a pipeline
// come at different times by design, so a job with sends has none.
std::optional<Odd> find_straggler(const JobCommunicators& job);

}  // namespace warpsight::job
