#include "core/cubin/triton_code.h"

#include <algorithm>
#include <ranges>

#include "base/failure.h"
#include "base/text.h"
#include "core/cubin/decoder.h"
#include "core/cubin/machine_code.h"
#include "core/cubin/memory_operation.h"

namespace warpsight {
namespace {

// What a line is there for, from the least telling kind of instruction to the most.
enum class Weight : std::uint8_t { kBookkeeping, kArithmetic, kSharedAccess, kEffect };

Weight weight_of(const Instruction& instruction) {
  const std::string& name = instruction.operation;
  const std::optional<MemoryOperation> access = MemoryOperation::of(instruction);
  // Shared memory mostly serves to change a value's layout. Spills belong to whichever line is near.
  if (access && access->space == Space::kShared) return Weight::kSharedAccess;
  if (access && access->space != Space::kConstant && access->space != Space::kLocal) return Weight::kEffect;
  if (name.ends_with("MMA") || name == "CALL" || ((name == "BRA" || name == "EXIT") && !instruction.guard.empty()))
    return Weight::kEffect;
  constexpr std::array<std::string_view, 14> kFloating{"FADD",  "FMUL",  "FFMA",   "FMNMX", "FSETP", "FSEL", "MUFU",
                                                       "HADD2", "HMUL2", "HSETP2", "DADD",  "DMUL",  "DFMA", "F2FP"};
  return std::ranges::count(kFloating, name) > 0 ? Weight::kArithmetic : Weight::kBookkeeping;
}

using Line = std::pair<const SourceFile*, std::uint32_t>;

struct Step {
  Line line;
  Weight weight{};
  CodeAddress address{};
};

// The first of each line's heaviest instructions in each basic block: a pipelined loop has its loads in several.
std::set<CodeAddress> choose_statements(const std::vector<Step>& steps, const std::set<CodeAddress>& block_starts) {
  std::map<Line, Weight> heaviest;
  for (const Step& step : steps) heaviest[step.line] = std::max(heaviest[step.line], step.weight);
  std::map<CodeAddress, std::map<Line, CodeAddress>> blocks;
  for (const Step& step : steps) {
    if (step.weight == heaviest[step.line])
      blocks[*std::prev(block_starts.upper_bound(step.address))].emplace(step.line, step.address);
  }
  std::set<CodeAddress> statements;
  std::set<Line> seen;
  const Line head = steps.empty() ? Line() : steps.front().line;
  for (const auto& block : std::views::values(blocks)) {
    bool has_worked = false;
    for (const auto& [line, address] : block) {
      // An index from above a loop is often worked out again inside it, to save a register.
      const bool is_kernels = line.first == head.first && line.second >= head.second;
      has_worked |= is_kernels && heaviest[line] != Weight::kBookkeeping;
      if (seen.insert(line).second || has_worked || !is_kernels) statements.insert(address);
    }
  }
  return statements;
}

}  // namespace

// Numba's lines are in Python files too, but it fixes no block size, and passes no pointer in this form.
bool is_from_triton(const Cubin& cubin) {
  using namespace std::string_view_literals;
  const std::string_view head = ptx_text(cubin).substr(0, 1 << 20);
  return contains_any(head, {".reqntid"}) && contains_any(head, {".ptr .global .align 1 "}) &&
         contains_any(as_text(cubin.section(".debug_line")), {".py\0"sv});
}

std::optional<std::set<CodeAddress>> triton_statements(const Cubin& cubin, const LineTable& lines,
                                                       const Function& function) {
  const std::string_view ptx = ptx_text(cubin);
  const int architecture = architecture_number(ptx.substr(std::min(ptx.find("sm_"), ptx.size()), 7));
  std::vector<Instruction> listing;
  try {
    listing = instructions_in(cubin.code_of(function), architecture);
  } catch (const Failure&) {
    return std::nullopt;
  }
  const MachineCode code(cubin.code_of(function), architecture);
  std::vector<Step> steps;
  std::set<CodeAddress> block_starts{function.start};
  for (std::uint64_t offset = 0; const Instruction& instruction : listing) {
    const CodeAddress address = function.start + offset;
    if (const std::optional<std::uint64_t> target = code.branch_target(offset))
      block_starts.insert({function.start + *target, address + kInstructionSize});
    offset += kInstructionSize;
    const std::vector<SourceLine> chain = lines.chain_at(address);
    if (chain.empty() || chain.front().line == 0 || instruction.operation == "NOP") continue;
    steps.push_back({{chain.front().file, chain.front().line}, weight_of(instruction), address});
  }
  return choose_statements(steps, block_starts);
}

}  // namespace warpsight
