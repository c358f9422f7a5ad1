#include "core/analysis/assertion.h"

#include <format>
#include <map>

#include "base/numbers.h"
#include "core/cubin/register_flow.h"

namespace warpsight {
namespace {

using Constants = std::map<Register, std::uint32_t>;

// Of a pointer, only the low word.
std::optional<std::uint32_t> constant_in(std::string_view operand, const Constants& known, const Cubin& cubin) {
  if (const std::optional<Register> source = Register::parse(operand)) {
    const auto found = known.find(*source);
    return found == known.end() ? std::nullopt : std::optional(found->second);
  }
  constexpr std::string_view kBank4 = "c[0x4][";
  const bool is_in_bank4 = operand.starts_with(kBank4);
  operand.remove_prefix(is_in_bank4 ? kBank4.size() : 0);
  const bool is_negative = operand.starts_with('-');
  operand.remove_prefix(is_negative ? 1 : 0);
  std::uint32_t number = 0;
  if (operand.starts_with("0x")) {
    number = leading_number<std::uint32_t>(operand.substr(2), 16);
  } else if (operand != "RZ]" && operand != "URZ]") {
    return std::nullopt;
  }
  if (is_in_bank4) return cubin.pointer_in_bank4(number);
  return is_negative ? -number : number;
}

bool copies_its_last_operand(const Instruction& instruction) {
  const std::string& name = instruction.operation;
  const auto& operands = instruction.operands;
  if (name == "IMAD")
    return operands.size() == 4 && operands[1] == "RZ" && !instruction.has("X") && !instruction.has("WIDE");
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
  while (start > 0 && position - start < kFarthest && !is_branch_target(start) && !transfers_control(code[start - 1]))
    start--;
  return start;
}

}  // namespace

std::optional<Assertion> read_assertion(const Cubin& cubin, const Function& function, std::span<const Instruction> code,
                                        std::size_t position) {
  Constants known;
  for (std::size_t at = start_of_block(code, position); at < position; at++) {
    const Instruction& instruction = code[at];
    Constants next;
    const bool is_copy = instruction.guard.empty() && copies_its_last_operand(instruction);
    if (const auto result = is_copy ? Register::parse(instruction.operands.front()) : std::nullopt) {
      if (const auto pointer = cubin.pointer_in_code(function, at * kInstructionSize)) {
        next[*result] = *pointer;
      } else if (const auto copied = constant_in(instruction.operands.back(), known, cubin)) {
        next[*result] = *copied;
      }
    }
    std::ranges::copy_if(known, std::inserter(next, next.end()),
                         [&](const auto& entry) { return !may_write(instruction, entry.first); });
    known = std::move(next);
  }

  // The calling convention puts the text in R4, the file in R6 and the line in R8.
  const auto string_in = [&](std::string_view name) {
    const std::optional<std::uint32_t> pointer = constant_in(name, known, cubin);
    return pointer ? cubin.string_literal_at(*pointer) : std::nullopt;
  };
  Assertion assertion{string_in("R4"), string_in("R6"), constant_in("R8", known, cubin)};
  if (!assertion.text && !assertion.file) return std::nullopt;
  return assertion;
}

}  // namespace warpsight
