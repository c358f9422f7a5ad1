#pragma once

#include "base/json_text.h"

// The small CUDA program that `doctor` attaches to. It is warpsight itself, so that no toolkit is needed.
namespace warpsight {

struct GpuFacts {
  std::string name;
  int architecture = 0;
  bool has_watchdog = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuFacts, name, architecture, has_watchdog)

// It prints one of these as a line of JSON after each step: listing the GPUs, starting its kernel, and ending it.
struct TestProgress {
  std::string error;  // Empty if the step worked.
  std::vector<GpuFacts> gpus;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestProgress, error, gpus)

// The kernel spins on the first GPU without a watchdog, until standard input closes or for at most 30 s.
void run_test_program();

}  // namespace warpsight
