#pragma once

#include "core/analysis/census.h"
#include "core/dump/dump_writer.h"

namespace warpsight {

// Every stack, the modules in use, and registers and memory for faulting warps and one warp of each group.
DumpSelection select_for_snapshot(Inspect& target, const Census& census, CodeMap& code);

}  // namespace warpsight
