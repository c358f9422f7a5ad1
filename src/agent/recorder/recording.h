#pragma once

#include "agent/protocol/host_records.h"

// Whether the agent follows the program's GPU work, and whether it also records who asked for it.
namespace warpsight::agent {

// After the first cuInit. An agent that came later sees no calls.
void start_following_work(bool is_loaded_late);

// At an allocation. PyTorch may be loaded after another library has started CUDA, and its pool then grows before it has
// any tensor.
void hook_late_libraries();

void stop_following_work_after_fork();

bool is_following_work();
bool is_recording();
protocol::Recording recording();
// For what comes before cuInit: the user has switched off neither the agent nor the recorder.
bool may_record();

}  // namespace warpsight::agent
