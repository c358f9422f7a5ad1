#pragma once

#include <array>

#include "base/bytes.h"

// DWARF's call frame instructions. Offsets are kept unsigned, and wrap.
namespace warpsight {

struct RegisterRule {
  enum class Kind : std::uint8_t { kUnchanged, kLost, kAtOffset, kInRegister, kAtExpression };
  Kind kind = Kind::kUnchanged;
  std::uint64_t number = 0;
  ByteView expression{};  // NOLINT(readability-redundant-member-init): so that it may be left out.
};

struct HostFrameRules {
  std::uint64_t frame_register = 0;
  std::uint64_t frame_offset = 0;
  ByteView frame_expression;  // If there is one, it replaces those two.
  std::array<RegisterRule, 17> registers;
};

struct Alignments {
  std::uint64_t code = 0;
  std::uint64_t data = 0;
};

// The rules at `offset` into a function, from the instructions of its CIE and its FDE.
HostFrameRules rules_at(std::uint64_t offset, Alignments alignments, ByteView common, ByteView own);

}  // namespace warpsight
