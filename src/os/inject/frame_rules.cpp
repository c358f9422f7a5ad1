#include "os/inject/frame_rules.h"

#include <dwarf.h>

#include "base/byte_reader.h"

namespace warpsight {
namespace {

using enum RegisterRule::Kind;

class Interpreter {
 public:
  explicit Interpreter(Alignments alignments) : alignments_(alignments) {}

  const HostFrameRules& run(ByteView instructions, std::uint64_t offset) {
    initial_ = rules_;
    for (ByteReader reader(instructions, "an unwind record"); !reader.at_end() && location_ <= offset;) execute(reader);
    return rules_;
  }

 private:
  // Vector registers have higher numbers, and do not matter.
  void set(std::uint64_t number, RegisterRule rule) {
    if (number < rules_.registers.size()) rules_.registers.at(number) = rule;
  }

  void restore(std::uint64_t number) {
    if (number < rules_.registers.size()) set(number, initial_.registers.at(number));
  }

  void execute(ByteReader& reader) {
    const auto code = reader.read<std::uint8_t>();
    const std::uint64_t low_bits = code & 0x3f;
    switch (code >= DW_CFA_advance_loc ? code & 0xc0 : code) {
      case DW_CFA_nop: break;
      case DW_CFA_advance_loc: location_ += low_bits * alignments_.code; break;
      case DW_CFA_advance_loc1: location_ += reader.read<std::uint8_t>() * alignments_.code; break;
      case DW_CFA_advance_loc2: location_ += reader.read<std::uint16_t>() * alignments_.code; break;
      case DW_CFA_advance_loc4: location_ += reader.read<std::uint32_t>() * alignments_.code; break;
      case DW_CFA_offset: set(low_bits, {kAtOffset, reader.uleb() * alignments_.data}); break;
      case DW_CFA_restore: restore(low_bits); break;
      case DW_CFA_remember_state: remembered_.push_back(rules_); break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) reader.damaged("it restores a state that it never saved");
        rules_ = remembered_.back();
        remembered_.pop_back();
        break;
      default: execute_with_operand(code, reader.uleb(), reader);
    }
  }

  void execute_with_operand(std::uint8_t code, std::uint64_t first, ByteReader& reader) {
    switch (code) {
      case DW_CFA_offset_extended: set(first, {kAtOffset, reader.uleb() * alignments_.data}); break;
      case DW_CFA_offset_extended_sf: set(first, {kAtOffset, reader.sleb() * alignments_.data}); break;
      case DW_CFA_restore_extended: restore(first); break;
      case DW_CFA_undefined: set(first, {kLost}); break;
      case DW_CFA_same_value: set(first, {kUnchanged}); break;
      case DW_CFA_register: set(first, {kInRegister, reader.uleb()}); break;
      case DW_CFA_expression: set(first, {kAtExpression, 0, reader.take(reader.uleb())}); break;
      case DW_CFA_def_cfa: rules_.frame_offset = reader.uleb(); [[fallthrough]];
      case DW_CFA_def_cfa_register:
        rules_.frame_register = first;
        rules_.frame_expression = {};
        break;
      case DW_CFA_def_cfa_offset: rules_.frame_offset = first; break;
      case DW_CFA_def_cfa_expression: rules_.frame_expression = reader.take(first); break;
      case DW_CFA_GNU_args_size: break;
      default: reader.damaged("it has an unknown instruction");
    }
  }

  Alignments alignments_;
  std::uint64_t location_ = 0;
  HostFrameRules rules_;
  HostFrameRules initial_;
  std::vector<HostFrameRules> remembered_;
};

}  // namespace

HostFrameRules rules_at(std::uint64_t offset, Alignments alignments, ByteView common, ByteView own) {
  Interpreter interpreter(alignments);
  interpreter.run(common, offset);
  return interpreter.run(own, offset);
}

}  // namespace warpsight
