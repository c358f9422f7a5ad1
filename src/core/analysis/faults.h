#pragma once

#include "core/analysis/code_map.h"
#include "core/analysis/findings.h"
#include "core/cubin/disassembler.h"

namespace warpsight {

// Whether a fault quotes its machine code, which means a wait for nvdisasm.
enum class Quoting : std::uint8_t { kAlways, kIfNoSource };

// One entry for each distinct fault, the likeliest cause first. A part that cannot be read becomes a note.
std::vector<Fault> explain_faults(Inspect& target, CodeMap& code, Disassembler& disassembler,
                                  Quoting quoting = Quoting::kAlways);

}  // namespace warpsight
