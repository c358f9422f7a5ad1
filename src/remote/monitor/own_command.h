#pragma once

#include "base/places.h"
#include "base/subprocess_pool.h"

namespace warpsight::monitor {

// Runs one of warpsight's commands. The monitor itself never loads the driver, or reads a program's code.
inline CommandResult run_own_command(Command words) {
  words.insert(words.begin(), own_executable());
  return run_to_end(words, std::chrono::minutes(2));
}

}  // namespace warpsight::monitor
