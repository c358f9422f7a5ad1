#pragma once

#include "core/analysis/census.h"
#include "core/analysis/findings.h"
#include "core/analysis/warp_map.h"

namespace warpsight {

// Each running kernel, with its threads grouped by stack; the largest group first. Needs the target no more.
std::vector<Kernel> group_threads(const Census& census, CodeMap& code, WarpGroups* warp_groups = nullptr);

// The warp of each group's first thread.
std::vector<const Warp*> one_warp_of_each_group(const Census& census, CodeMap& code);

}  // namespace warpsight
