#pragma once

#include <span>

#include "engine/findings.h"
#include "symbols/cubin.h"
#include "symbols/disassembler.h"

namespace warpsight {

// What the call of __assertfail at `position` was given, from the instructions that set up its arguments. It needs
// neither line information nor device memory. Null if nothing could be established.
std::optional<Assertion> read_assertion(const Cubin& cubin, const Function& function, std::span<const Instruction> code,
                                        std::size_t position);

}  // namespace warpsight
