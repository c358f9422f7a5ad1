#pragma once

#include "client/job/communicators.h"

// The first collective at which the ranks of a communicator differ.
namespace warpsight::job {

struct Disagreement {
  Odd odd;
  CallTable table;
};

// In kind, count, type, operation or root, which NCCL requires to be the same.
std::optional<Disagreement> find_mismatch(const JobCommunicator& communicator);

// Ranks may rightly call from different lines. This finds where some got one line ahead of the rest, as after a call
// that they skipped, and is worth asking only when the communicator hangs.
std::optional<Disagreement> find_skipped_call(const JobCommunicator& communicator);

// The ranks' calls up to and around that number, side by side.
CallTable calls_around(const JobCommunicator& communicator, std::uint64_t number);

}  // namespace warpsight::job
