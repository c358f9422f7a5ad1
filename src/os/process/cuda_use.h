#pragma once

#include "os/process/process.h"

// What /proc shows of a process's use of CUDA, with no help from an agent.
namespace warpsight {

struct Libraries {
  bool has_agent = false;
  bool has_driver = false;
  std::string_view tool;  // The CUDA tool whose library is loaded, if any.
};

// Null without rights over the process.
std::optional<Libraries> libraries_of(pid_t pid);

// The driver starts a thread with its first context, and anyone can read a thread's name.
bool has_context_thread(pid_t pid);

bool has_gpu_open(pid_t pid);

// It has not called exec since it was forked.
bool is_plain_fork(pid_t pid);

}  // namespace warpsight
