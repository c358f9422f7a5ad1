#pragma once

#include "core/cubin/register_flow.h"
#include "core/model/gpu_state.h"
#include "core/model/memory.h"

namespace warpsight {

// The sum that an instruction's address is, such as "[R2.64+UR4+0x10]".
class AddressFormula {
 public:
  // Null for a form that we do not know.
  static std::optional<AddressFormula> parse(std::string_view operand, bool is_64_bit);

  std::vector<Register> inputs() const;

  // Without the upper halves of pairs.
  std::vector<Register> low_inputs() const;
  // The upper half of the address, where that is simply one register.
  std::optional<AddressFormula> high_word() const;

  // Null if a register is missing.
  std::optional<std::uint64_t> evaluate(const RegisterReader& registers) const;

 private:
  struct Term {
    Register low;
    bool is_pair = false;
    std::uint32_t scale = 1;
  };

  bool add_term(std::string_view text);

  std::vector<Term> terms_;
  std::uint64_t constant_ = 0;
  bool is_64_bit_ = false;
};

// A guard or predicate, such as "!P0". An empty one always holds.
struct Guard {
  explicit Guard(std::string_view text)
      : is_negated(text.starts_with('!')), source(Register::parse(text.substr(is_negated ? 1 : 0))) {}

  // Null if its register is missing.
  std::optional<bool> holds(const RegisterReader& registers) const {
    const auto value = source ? registers(*source) : 1;
    return value ? std::optional((*value != 0) != is_negated) : std::nullopt;
  }

  bool is_negated;
  std::optional<Register> source;
};

struct MemoryOperation {
  AccessKind operation;
  Space space;
  std::optional<std::uint32_t> size;
  std::optional<AddressFormula> address;
  std::string predicate;  // A lane takes part only if this holds, as well as the guard: "P0", "!P0" or empty.

  // Null unless the instruction accesses memory.
  static std::optional<MemoryOperation> of(const Instruction& instruction);
};

}  // namespace warpsight
