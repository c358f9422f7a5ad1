#include "core/cubin/address_sources.h"

#include <algorithm>

#include "base/numbers.h"
#include "core/cubin/memory_operation.h"
#include "core/cubin/register_flow.h"

namespace warpsight {
namespace {

std::optional<Register> word_in(std::string_view operand) {
  const auto found = Register::parse(operand.substr(std::min(operand.find_first_not_of("-~|"), operand.size())));
  return found && !found->is_predicate() ? found : std::nullopt;
}

std::optional<std::uint64_t> constant_in(std::string_view operand) {
  constexpr std::string_view kBank = "c[0x0][";
  const std::size_t start = operand.find(kBank);
  if (start == std::string_view::npos) return std::nullopt;
  operand.remove_prefix(start + kBank.size());
  return parse_hex(operand.substr(0, operand.find(']')));
}

// Which word of the instruction's result the register is; null if it is none.
std::optional<std::uint32_t> place_in_result(const Instruction& instruction, Register wanted) {
  const auto first = std::ranges::find_if_not(instruction.operands, is_predicate);
  const std::optional<Register> result = first != instruction.operands.end() ? word_in(*first) : std::nullopt;
  if (!result || result->file != wanted.file || wanted.number - result->number >= result_width(instruction) ||
      !may_write(instruction, wanted))
    return std::nullopt;
  return wanted.number - result->number;
}

// Where does the register's value before that instruction come from?
struct Question {
  std::size_t position;
  Register wanted;
  std::string known;  // A guard that holds on this path, such as "!P0", or empty.

  auto operator<=>(const Question&) const = default;
};

std::string opposite_of(const std::string& guard) { return guard.starts_with('!') ? guard.substr(1) : "!" + guard; }

// The guard may have been set by this instruction, and so says nothing of earlier ones.
bool may_set(const Instruction& instruction, const std::string& guard) {
  const std::optional<Register> predicate = Register::parse(guard.substr(guard.starts_with('!') ? 1 : 0));
  return !predicate || std::ranges::count(instruction.operands, predicate->name()) > 0 ||
         instruction.operation == "R2P";
}

}  // namespace

std::set<std::uint32_t> constants_behind(std::span<const Instruction> code, std::size_t position,
                                         std::span<const Register> registers) {
  constexpr std::size_t kMostQuestions = 100'000;
  const PathsFrom paths(code, position);
  std::set<Question> asked;
  std::vector<Question> open;
  const auto ask = [&](const Question& question) {
    if (asked.insert(question).second) open.push_back(question);
  };
  for (const Register one : registers) ask({position, one, code[position].guard});
  std::set<std::uint32_t> offsets;
  while (!open.empty()) {
    if (asked.size() > kMostQuestions) return {};
    const auto [later, wanted, known] = open.back();
    open.pop_back();
    for (const std::size_t at : paths.predecessors_of(later)) {
      const Instruction& instruction = code[at];
      const std::string& guard = instruction.guard;
      const auto before = [&instruction](const std::string& held) { return may_set(instruction, held) ? "" : held; };
      const auto word =
          !guard.empty() && opposite_of(guard) == known ? std::nullopt : place_in_result(instruction, wanted);
      if (!word) ask({at, wanted, before(known)});
      if (word && !guard.empty() && guard != known) ask({at, wanted, before(opposite_of(guard))});
      const auto load = word ? MemoryOperation::of(instruction) : std::nullopt;
      if (!word || (load && load->space != Space::kConstant)) continue;
      // A wide instruction's last operand is as wide as its result.
      const auto result = std::ranges::find_if_not(instruction.operands, is_predicate);
      for (const std::string& operand : std::ranges::subrange(result + 1, instruction.operands.end())) {
        const std::uint32_t part = &operand == &instruction.operands.back() ? *word : 0;
        if (const auto source = word_in(operand))
          ask({at, {source->file, source->number + part}, before(guard.empty() ? known : guard)});
        if (const auto offset = constant_in(operand)) offsets.insert(static_cast<std::uint32_t>(*offset) + (4 * part));
      }
    }
  }
  return offsets;
}

}  // namespace warpsight
