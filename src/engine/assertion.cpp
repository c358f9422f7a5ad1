#include "engine/assertion.h"

#include <charconv>
#include <format>
#include <map>

#include "symbols/register_flow.h"

namespace warpsight {
namespace {

// A number, or else the (low word of the) pointer at this offset of constant bank 4.
struct Constant {
  std::uint64_t number = 0;
  bool is_in_bank4 = false;
};
using Constants = std::map<Register, Constant>;

std::optional<Constant> constant_in(std::string_view operand, const Constants& known) {
  if (const std::optional<Register> source = Register::parse(operand)) {
    const auto found = known.find(*source);
    return found == known.end() ? std::nullopt : std::optional(found->second);
  }
  constexpr std::string_view kBank4 = "c[0x4][";
  Constant constant{0, operand.starts_with(kBank4)};
  operand.remove_prefix(constant.is_in_bank4 ? kBank4.size() : 0);
  if (operand == "RZ]" || operand == "URZ]") return constant;
  if (!operand.starts_with("0x")) return std::nullopt;
  std::from_chars(operand.data() + 2, operand.data() + operand.size(), constant.number, 16);
  return constant;
}

bool copies_its_last_operand(const Instruction& instruction) {
  const std::string& name = instruction.operation;
  const auto& operands = instruction.operands;
  if (name == "IMAD") return operands.size() == 4 && operands[1] == "RZ" && !instruction.has("X") && !instruction.has("WIDE");
  return operands.size() == 2 && (name == "MOV" || name == "UMOV" || name == "LDC" || name == "ULDC" || name == "LDCU");
}

// The first instruction from which control can only run straight on to `position`.
std::size_t start_of_block(std::span<const Instruction> code, std::size_t position) {
  const auto is_branch_target = [code](std::size_t at) {
    const std::string target = std::format("{:#x}", at * kInstructionSize);
    return std::ranges::any_of(code, [&](const Instruction& one) {
      return one.operation == "BRA" && !one.operands.empty() && one.operands.back() == target;
    });
  };
  constexpr std::size_t kFarthest = 64;
  std::size_t start = position;
  while (start > 0 && position - start < kFarthest && !is_branch_target(start) && !transfers_control(code[start - 1])) start--;
  return start;
}

}  // namespace

std::optional<Assertion> read_assertion(const Cubin& cubin, std::span<const Instruction> code, std::size_t position) {
  Constants known;
  for (std::size_t at = start_of_block(code, position); at < position; at++) {
    const Instruction& instruction = code[at];
    const bool is_copy = instruction.guard.empty() && copies_its_last_operand(instruction);
    const auto copied = is_copy ? constant_in(instruction.operands.back(), known) : std::nullopt;
    std::erase_if(known, [&](const auto& entry) { return may_write(instruction, entry.first); });
    const auto result = copied ? Register::parse(instruction.operands.front()) : std::nullopt;
    if (result && copied) known[*result] = *copied;
  }

  // The calling convention puts the text in R4, the file in R6 and the line in R8.
  const auto string_in = [&](std::string_view name) {
    const std::optional<Constant> pointer = constant_in(name, known);
    return pointer && pointer->is_in_bank4 ? cubin.string_in_bank4(pointer->number) : std::nullopt;
  };
  Assertion assertion{string_in("R4"), string_in("R6"), std::nullopt};
  if (!assertion.text && !assertion.file) return std::nullopt;
  if (const auto line = constant_in("R8", known); line && !line->is_in_bank4) assertion.line = line->number;
  return assertion;
}

}  // namespace warpsight
