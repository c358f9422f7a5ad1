#pragma once

#include <optional>

#include "core/cubin/disassembler.h"

namespace warpsight {

// What the analysis of a fault needs of a function, without nvdisasm: operations, guards, registers, addresses, sizes
// and branch targets, in nvdisasm's spelling. Signs, rounding, cache hints and `text` are left out.
// Null if any instruction is not a common one, such as those for tensor cores, textures and bulk copies.
std::optional<std::vector<Instruction>> decode(ByteView code, int architecture);

// The same, from nvdisasm where that is needed. Fails if it is missing then.
std::vector<Instruction> instructions_in(ByteView code, int architecture);

}  // namespace warpsight
