#pragma once

#include "host/diagnosis.h"

namespace warpsight {

struct ListedProcess {
  Process process;
  Diagnosis diagnosis;
  std::size_t depth = 0;
  bool is_launcher = false;  // It is listed only because CUDA processes descend from it.
};

// The CUDA processes and the launchers that passed the agent on to them, each parent before its children.
std::vector<ListedProcess> list_cuda_processes();

}  // namespace warpsight
