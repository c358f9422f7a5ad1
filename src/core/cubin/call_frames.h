#pragma once

#include <map>
#include <optional>

#include "base/bytes.h"
#include "core/model/register.h"

namespace warpsight {

// What a function has done to its caller's registers, at one instruction.
struct FrameRules {
  Register base{Register::File::kGeneral, 1};
  std::uint32_t frame_size = 0;                // From `base` to the caller's stack pointer, which DWARF calls the CFA.
  std::map<Register, std::uint32_t> saved_at;  // In local memory, from the CFA; the sum wraps.
  std::map<Register, Register> saved_in;
};

// Reads .debug_frame, which libraries cannot: it is 64-bit DWARF with NVIDIA's register numbers.
class CallFrames {
 public:
  explicit CallFrames(ByteView section);

  // Null for code that the table does not cover.
  std::optional<FrameRules> at(CodeAddress address) const;

 private:
  struct Program {
    std::uint64_t size = 0;
    std::uint64_t code_unit = 0;
    std::int64_t data_unit = 0;
    ByteView instructions;
  };

  std::map<CodeAddress, Program> programs_;
};

}  // namespace warpsight
