#pragma once

#include <sys/types.h>

#include <span>

#include "base/descriptor.h"

namespace warpsight::remote {

// A program that wrote to a closed pipe would die. So this reads `pipes` to their ends, into a file in the state
// folder.
void save_leftover_output(std::span<const Descriptor> pipes, pid_t command);

}  // namespace warpsight::remote
