#pragma once

#include <vector>

#include "agent/protocol/messages.h"
#include "base/descriptor.h"

namespace warpsight {

// One process on one GPU.
struct GpuUser {
  pid_t pid = 0;  // In a container it may be the host's.
  bool is_mps_client = false;
  protocol::Gpu gpu{};  // With the number that nvidia-smi gives it.
};

// Asks NVML which processes have a context. A child does it, since NVML can block for as long as a GPU is wedged.
class NvmlQuery {
 public:
  NvmlQuery();
  NvmlQuery(const NvmlQuery&) = delete;
  NvmlQuery& operator=(const NvmlQuery&) = delete;
  ~NvmlQuery();

  static constexpr std::chrono::seconds kTimeout{2};

  // Empty without NVML, and null if it is late. Call it once.
  std::optional<std::vector<GpuUser>> answer();

 private:
  Deadline deadline_ = Clock::now() + kTimeout;
  Descriptor pipe_;
  pid_t child_ = -1;
};

}  // namespace warpsight
