#pragma once

#include "engine/findings.h"

namespace warpsight {

// Threads with equal stacks become one entry. The main thread's comes first, then those in the driver or in the user's
// own code.
std::vector<HostThreads> fold_host_threads(const HostState& host);

}  // namespace warpsight
