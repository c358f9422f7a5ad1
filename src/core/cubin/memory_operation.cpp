#include "core/cubin/memory_operation.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace warpsight {
namespace {

struct KnownOperation {
  std::string_view name;
  AccessKind operation;
  Space space;
  bool is_simple;  // Each lane has one address, and the modifiers give the size.
};

constexpr std::array<KnownOperation, 17> kOperations{{
    {"LDG", AccessKind::kLoad, Space::kGlobal, true},
    {"STG", AccessKind::kStore, Space::kGlobal, true},
    {"ATOMG", AccessKind::kAtomic, Space::kGlobal, true},
    {"REDG", AccessKind::kAtomic, Space::kGlobal, true},
    {"LDS", AccessKind::kLoad, Space::kShared, true},
    {"STS", AccessKind::kStore, Space::kShared, true},
    {"ATOMS", AccessKind::kAtomic, Space::kShared, true},
    {"LDL", AccessKind::kLoad, Space::kLocal, true},
    {"STL", AccessKind::kStore, Space::kLocal, true},
    {"LD", AccessKind::kLoad, Space::kGeneric, true},
    {"ST", AccessKind::kStore, Space::kGeneric, true},
    {"ATOM", AccessKind::kAtomic, Space::kGeneric, true},
    {"RED", AccessKind::kAtomic, Space::kGlobal, true},
    {"LDC", AccessKind::kLoad, Space::kConstant, false},
    {"LDSM", AccessKind::kLoad, Space::kShared, false},
    {"STSM", AccessKind::kStore, Space::kShared, false},
    {"LDGSTS", AccessKind::kLoad, Space::kGlobal, false},
}};

std::optional<std::uint32_t> access_size(const Instruction& instruction) {
  for (const std::string& modifier : instruction.modifiers) {
    if (modifier == "U8" || modifier == "S8") return 1;
    if (modifier == "U16" || modifier == "S16") return 2;
    if (modifier == "64" || modifier == "U64" || modifier == "S64" || modifier == "F64") return 8;
    if (modifier == "128") return 16;
    if (modifier == "256") return 32;
    if (modifier.find('x') != std::string::npos) return std::nullopt;  // A vector atomic.
  }
  return 4;
}

}  // namespace

std::optional<AddressFormula> AddressFormula::parse(std::string_view operand, bool is_64_bit) {
  const std::size_t open = operand.rfind('[');
  if (open == std::string_view::npos || !operand.ends_with(']')) return std::nullopt;
  AddressFormula formula;
  formula.is_64_bit_ = is_64_bit;
  for (const std::string_view term : split(operand.substr(open + 1, operand.size() - open - 2), "+")) {
    if (!formula.add_term(term)) return std::nullopt;
  }
  return formula;
}

bool AddressFormula::add_term(std::string_view text) {
  const std::size_t dot = std::min(text.find('.'), text.size());
  if (text.substr(0, dot) == "RZ" || text.substr(0, dot) == "URZ") return true;
  if (const std::optional<Register> source = Register::parse(text)) {
    const std::string_view suffix = text.substr(dot);
    Term term{*source, is_64_bit_ && suffix != ".U32", 1};
    if (suffix.starts_with(".X")) term.scale = parse_number<std::uint32_t>(suffix.substr(2)).value_or(1);
    terms_.push_back(term);
    return suffix.empty() || suffix == ".64" || suffix == ".U32" || term.scale > 1;
  }
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const auto number = parse_hex(text);
  if (!number) return false;
  constant_ += is_negative ? -*number : *number;
  return true;
}

std::vector<Register> AddressFormula::inputs() const {
  std::vector<Register> registers;
  for (const Term& term : terms_) {
    registers.push_back(term.low);
    if (term.is_pair) registers.push_back({term.low.file, term.low.number + 1});
  }
  return registers;
}

std::optional<AddressFormula> AddressFormula::high_word() const {
  if (terms_.size() != 1 || !terms_.front().is_pair || terms_.front().scale != 1 || constant_ != 0) return std::nullopt;
  AddressFormula high;
  high.terms_.push_back({{terms_.front().low.file, terms_.front().low.number + 1}, false, 1});
  return high;
}

std::optional<std::uint64_t> AddressFormula::evaluate(const LaneRegisters& lane, const LaneRegisters& uniform) const {
  std::uint64_t sum = constant_;
  for (const Term& term : terms_) {
    const auto low = value_of(term.low, lane, uniform);
    const auto high = term.is_pair ? value_of({term.low.file, term.low.number + 1}, lane, uniform) : 0;
    if (!low || !high) return std::nullopt;
    sum += (std::uint64_t{*high} << 32 | *low) * term.scale;
  }
  return is_64_bit_ ? sum : sum & 0xffffffff;
}

std::optional<MemoryOperation> MemoryOperation::of(const Instruction& instruction) {
  const auto* known = std::ranges::find(kOperations, instruction.operation, &KnownOperation::name);
  if (known == kOperations.end()) return std::nullopt;
  MemoryOperation result{known->operation, known->space, std::nullopt, std::nullopt};
  if (!known->is_simple) return result;
  result.size = access_size(instruction);
  const auto operand =
      std::ranges::find_if(instruction.operands, [](const std::string& text) { return text.ends_with(']'); });
  // A trailing predicate would switch the access off for some lanes, which the guard does not show.
  const bool has_own_predicate =
      !instruction.operands.empty() && instruction.operands.back().find('P') != std::string::npos;
  if (operand != instruction.operands.end() && !has_own_predicate) {
    result.address = AddressFormula::parse(*operand, instruction.has("E"));
  }
  return result;
}

}  // namespace warpsight
