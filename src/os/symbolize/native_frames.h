#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "core/model/host_state.h"

namespace warpsight {

// The inline chain at each address of a running process, innermost first and never empty. `maps` is the text of its
// /proc/PID/maps.
std::map<std::uint64_t, HostStack> native_frames(pid_t pid, std::string_view maps,
                                                 const std::set<std::uint64_t>& addresses);

// Judged by the path: Python's own files and packages, system headers and the CUDA toolkit.
bool is_library_source(std::string_view path);

}  // namespace warpsight
