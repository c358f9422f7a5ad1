#pragma once

#include <sys/types.h>

// The engine's death can crash its target, so it runs apart from the command that needs it: no parent, no terminal.
namespace warpsight {

// The body of `warpsight engine PID`. To recover, it attaches with no client, so as to resume the GPU and detach.
void run_engine(pid_t target, bool is_recovering);

}  // namespace warpsight
