#include "core/cubin/memory_operation.h"

#include <algorithm>

#include <ranges>
#include "base/numbers.h"
#include "base/text.h"

namespace warpsight {
namespace {

struct KnownOperation {
  std::string_view name;
  AccessKind operation;
  Space space;
  bool is_simple;  // Each lane has one address, in the last such operand, and the modifiers give the size.
};

constexpr std::array<KnownOperation, 22> kOperations{{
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
    {"LDGSTS", AccessKind::kLoad, Space::kGlobal, true},
    {"UBLKCP", AccessKind::kLoad, Space::kGlobal, false},
    {"UBLKRED", AccessKind::kAtomic, Space::kGlobal, false},
    // These three take a tensor map and coordinates. Only the copy engine knows their addresses.
    {"UTMALDG", AccessKind::kLoad, Space::kGlobal, false},
    {"UTMASTG", AccessKind::kStore, Space::kGlobal, false},
    {"UTMAREDG", AccessKind::kAtomic, Space::kGlobal, false},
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

std::vector<Register> AddressFormula::low_inputs() const {
  const auto all = std::views::transform(terms_, &Term::low);
  return {all.begin(), all.end()};
}

std::optional<AddressFormula> AddressFormula::high_word() const {
  if (terms_.size() != 1 || !terms_.front().is_pair || terms_.front().scale != 1 || constant_ != 0) return std::nullopt;
  AddressFormula high;
  high.terms_.push_back({{terms_.front().low.file, terms_.front().low.number + 1}, false, 1});
  return high;
}

std::optional<std::uint64_t> AddressFormula::evaluate(const RegisterReader& registers) const {
  std::uint64_t sum = constant_;
  for (const Term& term : terms_) {
    const auto low = registers(term.low);
    const auto high = term.is_pair ? registers({term.low.file, term.low.number + 1}) : 0;
    if (!low || !high) return std::nullopt;
    sum += (std::uint64_t{*high} << 32 | *low) * term.scale;
  }
  return is_64_bit_ ? sum : sum & 0xffffffff;
}

std::optional<MemoryOperation> MemoryOperation::of(const Instruction& instruction) {
  const auto* known = std::ranges::find(kOperations, instruction.operation, &KnownOperation::name);
  if (known == kOperations.end()) return std::nullopt;
  MemoryOperation result{known->operation, known->space, std::nullopt, std::nullopt, {}};
  const std::vector<std::string>& operands = instruction.operands;
  // "UBLKCP.S.G [UR4], [UR8], UR7" copies to shared memory from global, and ".G.S" the other way.
  if (known->name.starts_with("UBLK") && instruction.modifiers.size() >= 2 && operands.size() >= 2) {
    const bool is_to_global = instruction.modifiers[0] == "G";
    if (!is_to_global && instruction.modifiers[1] != "G")
      return MemoryOperation{AccessKind::kStore, Space::kShared, {}, {}, {}};
    if (is_to_global && result.operation == AccessKind::kLoad) result.operation = AccessKind::kStore;
    result.address = AddressFormula::parse(operands[is_to_global ? 0 : 1], true);
  }
  if (!known->is_simple) return result;
  result.size = access_size(instruction);
  const auto reversed = std::views::reverse(operands);
  const auto operand = std::ranges::find_if(reversed, [](const std::string& text) { return text.ends_with(']'); });
  if (operand == reversed.end()) return result;
  // A last predicate switches the access off for some lanes. Its sense is known only for LDGSTS.
  const bool has_own_predicate = operands.back().find('P') != std::string::npos;
  if (has_own_predicate) result.predicate = operands.back();
  if (!has_own_predicate || known->name == "LDGSTS")
    result.address = AddressFormula::parse(*operand, instruction.has("E"));
  return result;
}

}  // namespace warpsight
