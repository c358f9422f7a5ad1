#include "core/cubin/register_flow.h"

#include <algorithm>

#include "base/numbers.h"
#include "core/model/coordinates.h"

namespace warpsight {
namespace {

constexpr std::size_t kNowhere = -1;

// `list` has a space on both sides of each word.
bool is_one_of(const std::string& operation, std::string_view list) {
  return list.find(" " + operation + " ") != std::string_view::npos;
}

constexpr std::string_view kWriteNothing =
    " ST LDGSTS LDGDEPBAR UBLKCP UBLKRED UTMALDG UTMASTG STSM STG STS STL RED REDG BRA BSSY BSYNC BREAK BAR EXIT NOP "
    "WARPSYNC MEMBAR DEPBAR YIELD NANOSLEEP ERRBAR "
    "CGAERRBAR "
    "CCTL FENCE ";
constexpr std::string_view kWriteOnlyPredicates = " ISETP FSETP DSETP HSETP2 UISETP PLOP3 UPLOP3 FCHK ";
constexpr std::string_view kWriteOneResult =
    " MOV UMOV IADD IADD3 UIADD3 VIADD IMAD UIMAD LEA ULEA LOP3 ULOP3 SHF USHF SEL USEL FSEL PRMT UPRMT IABS IMNMX "
    "VIMNMX "
    "FADD FMUL FFMA FMNMX MUFU HADD2 HMUL2 HFMA2 F2F F2FP F2I I2F I2FP POPC FLO BREV SGXT S2R S2UR R2UR SHFL LD LDG "
    "LDS "
    "LDL LDC ULDC LDCU ATOM ATOMG ATOMS ";
constexpr std::string_view kWriteOnePair = " CS2R DADD DMUL DFMA LEPC ";
constexpr std::string_view kIndirect = " BRX BRXU JMP JMX JMXU ";

std::optional<std::size_t> branch_position(const Instruction& instruction) {
  const auto offset = instruction.operands.empty() ? std::nullopt : parse_hex(instruction.operands.back());
  return offset ? std::optional(*offset / kInstructionSize) : std::nullopt;
}

}  // namespace

std::uint32_t result_width(const Instruction& instruction) {
  if (instruction.has("256")) return 8;
  if (instruction.has("128") || instruction.has("F32x4")) return 4;
  if (is_one_of(instruction.operation, " SHF USHF ")) return 1;  // Their ".U64" describes the source.
  const bool is_pair = std::ranges::any_of(instruction.modifiers, [](const std::string& modifier) {
    return modifier.ends_with("64") || modifier == "WIDE" || modifier == "F32x2";
  });
  return is_pair || is_one_of(instruction.operation, kWriteOnePair) ? 2 : 1;
}

bool is_predicate(std::string_view operand) { return operand.starts_with('P') || operand.starts_with("UP"); }

bool may_write(const Instruction& instruction, Register target) {
  const std::string& operation = instruction.operation;
  if (is_one_of(operation, kWriteNothing)) return false;
  const bool has_result = is_one_of(operation, kWriteOneResult) || is_one_of(operation, kWriteOnePair);
  if (!has_result && !is_one_of(operation, kWriteOnlyPredicates)) return true;

  // Predicates that are results and those that are inputs are not told apart.
  if (target.file == Register::File::kPredicate || target.file == Register::File::kUniformPredicate) {
    return std::ranges::any_of(instruction.operands,
                               [&](const std::string& text) { return Register::parse(text) == target; });
  }
  const auto first = std::ranges::find_if_not(instruction.operands, is_predicate);
  if (!has_result || first == instruction.operands.end()) return false;
  const std::uint32_t width = result_width(instruction);
  if (width == 8) return true;  // A result this wide is two separate ranges of registers, so any may be written.
  const std::optional<Register> result = Register::parse(*first);
  return result && result->file == target.file && target.number - result->number < width;
}

bool transfers_control(const Instruction& instruction) {
  return is_one_of(instruction.operation, " BRA CALL RET EXIT BPT ") || is_one_of(instruction.operation, kIndirect);
}

PathsFrom::PathsFrom(std::span<const Instruction> code, std::size_t origin)
    : code_(code), origin_(origin), predecessors_(code.size()) {
  Edges successors(code.size());
  std::vector<std::size_t> returns;
  for (std::size_t at = 0; at < code.size(); at++) {
    const Instruction& instruction = code[at];
    const auto link = [&](std::size_t to) {
      if (to >= code.size()) return;
      successors[at].push_back(to);
      predecessors_[to].push_back(at);
    };
    const bool is_branch = instruction.operation == "BRA" || instruction.has("COLLECTIVE");
    const std::optional<std::size_t> target = is_branch ? branch_position(instruction) : std::nullopt;
    if (target) link(*target);
    is_open_ended_ |=
        (is_branch && !target) || is_one_of(instruction.operation, kIndirect) || instruction.operation.empty();
    if (instruction.operation == "RET") returns.push_back(at);
    const bool always_leaves =
        instruction.guard.empty() && instruction.operands.size() <= 1 &&
        std::ranges::none_of(instruction.operands,
                             [](const std::string& text) { return text.find('P') != std::string::npos; }) &&
        is_one_of(instruction.operation, " BRA EXIT RET ") && !instruction.has("DIV") && !instruction.has("CONV");
    if (!always_leaves) link(at + 1);
  }
  after_origin_ = flood(successors, successors.at(origin), kNowhere);
  // A kernel's own subroutines follow it, and nothing here leads to their starts.
  std::vector<std::size_t> entries{0};
  for (std::size_t at = 1; at < code.size(); at++) {
    if (predecessors_[at].empty()) entries.push_back(at);
  }
  avoiding_origin_ = flood(successors, entries, origin);
  may_return_ = std::ranges::any_of(returns, [this](std::size_t at) { return after_origin_[at]; });
}

std::vector<bool> PathsFrom::flood(const Edges& edges, std::vector<std::size_t> from, std::size_t blocked) {
  std::vector<bool> reached(edges.size());
  while (!from.empty()) {
    const std::size_t at = from.back();
    from.pop_back();
    if (reached[at]) continue;
    reached[at] = true;
    if (at != blocked) from.insert(from.end(), edges[at].begin(), edges[at].end());
  }
  return reached;
}

bool PathsFrom::may_reach(std::size_t position) const {
  return is_open_ended_ || may_return_ || position >= code_.size() || position == origin_ || after_origin_[position];
}

bool PathsFrom::preserves(std::size_t position, std::span<const Register> registers) const {
  if (is_open_ended_ || position >= code_.size() || !after_origin_[position] || avoiding_origin_[position])
    return false;
  const std::vector<bool> before_position = flood(predecessors_, predecessors_[position], kNowhere);
  for (std::size_t at = 0; at < code_.size(); at++) {
    const bool may_have_run = at == origin_ || (after_origin_[at] && before_position[at]);
    if (may_have_run && std::ranges::any_of(registers, [&](Register one) { return may_write(code_[at], one); }))
      return false;
  }
  return true;
}

}  // namespace warpsight
