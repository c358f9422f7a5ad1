#pragma once

#include "os/process/diagnosis.h"

namespace warpsight {

struct ListedProcess {
  Process process;
  Diagnosis diagnosis;
  std::vector<protocol::Gpu> gpus;
  std::size_t depth = 0;
  bool is_bystander = false;  // It is listed only because all are.
  bool owns_context = false;
  bool is_launcher = false;  // It has no context, and CUDA processes descend from it.
};

struct ProcessList {
  std::vector<ListedProcess> processes;  // Each parent before its children.
  std::vector<std::string> notes;
};

enum class Listing : std::uint8_t {
  kCuda,  // The CUDA processes, and the launchers that passed the agent on to them or lost it.
  kAll,
};

ProcessList list_processes(Listing listing);

// As `diagnose`, but an attachable process also gets what this machine lacks. It loads the driver.
Diagnosis diagnose_from_here(const Process& process, const std::vector<GpuUser>* gpu_users = nullptr);

}  // namespace warpsight
