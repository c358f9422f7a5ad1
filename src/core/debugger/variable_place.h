#pragma once

#include "core/debugger/frame_storage.h"

namespace warpsight {

// Works out where a variable is, from its DWARF location. `function` is null for a global. Throws Unavailable.
expr::Value locate_variable(const Variable& variable, const DebugInfo& info, const Function* function,
                            FrameStorage& frame);

// A value that lies in these PTX registers, one after another.
expr::Value locate_in_registers(const Type& type, std::span<const std::string_view> names, const DebugInfo& info,
                                const Function& function, FrameStorage& frame);

// The driver relocates the address of a __constant__ variable in some places, and leaves it an offset in others.
constexpr Space space_at(Space declared, std::uint64_t address) {
  constexpr std::uint64_t kBankSize = 1 << 16;
  return declared == Space::kConstant && address >= kBankSize ? Space::kGlobal : declared;
}

}  // namespace warpsight
