#pragma once

#include "core/report/report.h"

namespace warpsight::job {

// What a rank is doing, coarsely enough to compare it with the others.
struct Activity {
  enum class Kind : std::uint8_t {
    kFault,
    kWaiting,  // For other ranks: in NCCL's kernels alone, or with an idle GPU in MPI or torch.distributed.
    kKernel,
    kIdle,
    kMoving,
    kUnreadable,
  };

  Kind kind = Kind::kIdle;
  std::string what;        // The fault, the kernels, or the call in which the host waits.
  std::string host_place;  // Empty if the report has no host stacks.
  bool is_still = false;   // It waits, or was the same at two looks.
  bool is_stuck = false;   // Nothing outside its kernel can free it.
};

constexpr auto names_of(Activity::Kind) {
  return enum_names("faulted", "waiting", "in-kernel", "idle", "moving", "unreadable");
}

Activity activity_of(const Report& report);

bool is_nccl(const Kernel& kernel);

// Equal for ranks whose GPU and host stacks are the same. It leaves out what differs between such ranks anyway:
// addresses, counts, and where a waiting thread happens to be within its loop.
std::uint64_t signature_of(const Report& report);

}  // namespace warpsight::job
