#pragma once

namespace warpsight::agent {

// Has the driver begin its half of an attach to a program in which CUDA already runs.
void start_late_attach();

}  // namespace warpsight::agent
