#pragma once

#include <sys/types.h>

#include "base/descriptor.h"

// The engine's death can crash its target, so it runs apart from the command that needs it: no parent, no terminal.
namespace warpsight {

// Returns at once. Clients that have connected to `listener` are served when the engine is up.
void start_engine(pid_t target, const Descriptor& listener);

// The body of `warpsight engine PID`. To recover, it attaches with no client, so as to resume the GPU and detach.
void run_engine(pid_t target, bool is_recovering);

}  // namespace warpsight
