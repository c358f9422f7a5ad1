#pragma once

#include "agent/faults/kernel_requests.h"

// At a fault the kernel driver preempts the context, and libcuda acts when it hears that this is complete. It may
// never hear it if another program's debugger stops the same GPU meanwhile, and the program would wait for ever. At a
// sign of that, an engine is started. It looks for faults before it detaches, and does no harm if there is none.
namespace warpsight::agent {

// The sign is a preemption that begins and does not complete.
void watch_preemptions(const ComputeObject& source);

// The sign is an assertion that libcuda has just printed, if it does not go on to wait.
void watch_printed_assertion();

void forget_missed_faults_after_fork();

}  // namespace warpsight::agent
