#pragma once

#include <sys/types.h>

#include <span>

#include "core/model/host_state.h"

namespace warpsight {

// Sets each frame's `file_size`, by which a report later knows whether a source is still the one that ran.
void note_source_sizes(pid_t pid, std::span<HostFrame> frames);

}  // namespace warpsight
