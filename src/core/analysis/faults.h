#pragma once

#include "core/analysis/code_map.h"
#include "core/analysis/findings.h"
#include "core/cubin/disassembler.h"

namespace warpsight {

// One entry for each distinct fault, the likeliest cause first. A part that cannot be read becomes a note.
std::vector<Fault> explain_faults(Inspect& target, CodeMap& code, Disassembler& disassembler);

}  // namespace warpsight
