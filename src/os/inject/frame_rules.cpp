#include "os/inject/frame_rules.h"

#include "base/byte_reader.h"

namespace warpsight {
namespace {

using enum RegisterRule::Kind;

enum Operation : std::uint8_t {
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefineFrame = 0x0c,
  kDefineFrameRegister = 0x0d,
  kDefineFrameOffset = 0x0e,
  kDefineFrameExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSigned = 0x11,
  kArgumentsSize = 0x2e,
  // These hold an operand in their low six bits.
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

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
    switch (code >= kAdvance ? code & 0xc0 : code) {
      case kNop: break;
      case kAdvance: location_ += low_bits * alignments_.code; break;
      case kAdvance1: location_ += reader.read<std::uint8_t>() * alignments_.code; break;
      case kAdvance2: location_ += reader.read<std::uint16_t>() * alignments_.code; break;
      case kAdvance4: location_ += reader.read<std::uint32_t>() * alignments_.code; break;
      case kOffset: set(low_bits, {kAtOffset, reader.uleb() * alignments_.data}); break;
      case kRestore: restore(low_bits); break;
      case kRememberState: remembered_.push_back(rules_); break;
      case kRestoreState:
        if (remembered_.empty()) reader.damaged("it restores a state that it never saved");
        rules_ = remembered_.back();
        remembered_.pop_back();
        break;
      default: execute_with_operand(code, reader.uleb(), reader);
    }
  }

  void execute_with_operand(std::uint8_t code, std::uint64_t first, ByteReader& reader) {
    switch (code) {
      case kOffsetExtended: set(first, {kAtOffset, reader.uleb() * alignments_.data}); break;
      case kOffsetExtendedSigned: set(first, {kAtOffset, reader.sleb() * alignments_.data}); break;
      case kRestoreExtended: restore(first); break;
      case kUndefined: set(first, {kLost}); break;
      case kSameValue: set(first, {kUnchanged}); break;
      case kRegister: set(first, {kInRegister, reader.uleb()}); break;
      case kExpression: set(first, {kAtExpression, 0, reader.take(reader.uleb())}); break;
      case kDefineFrame: rules_.frame_offset = reader.uleb(); [[fallthrough]];
      case kDefineFrameRegister:
        rules_.frame_register = first;
        rules_.frame_expression = {};
        break;
      case kDefineFrameOffset: rules_.frame_offset = first; break;
      case kDefineFrameExpression: rules_.frame_expression = reader.take(first); break;
      case kArgumentsSize: break;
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
