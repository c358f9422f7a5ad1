#pragma once

#include <span>

#include "core/analysis/findings.h"
#include "core/cubin/cubin.h"
#include "core/cubin/disassembler.h"

namespace warpsight {

// What the call of __assertfail at `position` was given, from the instructions that set up its arguments. It needs
// neither line information nor device memory. Null if nothing could be established.
std::optional<Assertion> read_assertion(const Cubin& cubin, const Function& function, std::span<const Instruction> code,
                                        std::size_t position);

}  // namespace warpsight
