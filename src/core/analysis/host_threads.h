#pragma once

#include "core/analysis/findings.h"

namespace warpsight {

// Threads with equal stacks become one entry. The main thread's comes first, then those in the driver or in the user's
// own code.
std::vector<HostThreads> fold_host_threads(const HostState& host);

// Where the main thread spent its time, and any other that worked in the user's code. The thread that worked most comes
// first, each with its commonest place first.
std::vector<HostPlace> profile_host(const HostState& host);

}  // namespace warpsight
