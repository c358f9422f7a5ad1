#pragma once

#include <memory>
#include "client/job/communicators.h"

// The recorder knows only roughly how far a stream has come. So the calls that were not seen to finish are played
// through by NCCL's rule, that a call ends when all of its ranks have begun it. Those that are left are the waits.
namespace warpsight::job {

struct Wait {
  const Participant* waiter = nullptr;
  NumberedCall call;
  const JobCommunicator* communicator = nullptr;
  // Those that have not begun it. All waits in one collective share the list.
  std::shared_ptr<const std::vector<Member>> awaited;
};

enum class Order : std::uint8_t {
  kByStream,
  kByProgram,  // As if each stream waited for the calls before, which PyTorch arranges unless a call is asynchronous.
};

// A rank that was not read is taken to have made every call.
std::vector<Wait> replay(const JobCommunicators& job, Order order);

}  // namespace warpsight::job
