#pragma once

#include <set>
#include <span>

#include "core/cubin/disassembler.h"
#include "core/model/register.h"

namespace warpsight {

// The offsets in constant bank 0, where a kernel's arguments lie, from which the registers' values before the
// instruction at `position` may have been computed. It does not follow a value through memory or out of the function.
std::set<std::uint32_t> constants_behind(std::span<const Instruction> code, std::size_t position,
                                         std::span<const Register> registers);

}  // namespace warpsight
