#include "core/debugger/triton_blocks.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

#include "base/failure.h"
#include "base/text.h"

namespace warpsight {
namespace {

bool is_copy(const PtxInstruction& instruction) { return instruction.opcode.starts_with("mov."); }

// LLVM regroups integer sums across statements, and keeps their lines. It leaves loads and floating arithmetic alone.
bool may_give_elements(const PtxInstruction& instruction) {
  const std::string_view opcode = instruction.opcode;
  if (is_copy(instruction) || instruction.written.empty() || size_of_ptx_register(instruction.written.front()) == 0)
    return false;
  return contains_any(opcode, {"f16", ".f32", ".f64", "selp.", "ldmatrix", "mma"}) ||
         (opcode.starts_with("ld.") && !opcode.starts_with("ld.param"));
}

// "... -> tensor<32x32xf16>" and "... : f16" give half. A load names only its pointers' type.
const Type* element_type_of(const TritonIr::Step& step) {
  const std::string_view spelling = step.gives_block() ? between(step.text.substr(step.text.rfind("tensor<")), "<", ">")
                                                       : step.text.substr(step.text.rfind(' ') + 1);
  const bool is_load = contains_any(step.text, {"tt.load "}) || contains_any(step.text, {"tt.descriptor_load "});
  if (contains_any(spelling, {"<"}) && !is_load) return nullptr;
  const std::string_view element = spelling.substr(spelling.find_last_of("x<") + 1);
  const Type* type = type_spelt(element.substr(0, element.find('>')));
  const bool is_comparison = contains_any(step.text, {"arith.cmp"});
  return type != nullptr && !is_comparison && (is_load || type->kind == Type::Kind::kFloat) ? type : nullptr;
}

const TritonIr::Step* last_step_in(const TritonIr& ir, std::string_view name, Assignment assignment) {
  for (const TritonIr::Step& step : std::views::reverse(ir.steps())) {
    if (step.name == name && step.line >= assignment.first_line && step.line <= assignment.last_line) return &step;
  }
  return nullptr;
}

// What they leave for others to use. Empty unless one kind of instruction gives all of it.
std::vector<std::string_view> results_of(const std::vector<const PtxInstruction*>& own) {
  std::vector<std::pair<std::string_view, std::string_view>> left;
  for (const PtxInstruction* instruction : own) {
    std::erase_if(left, [instruction](const auto& one) {
      return std::ranges::count(instruction->read, one.first) + std::ranges::count(instruction->written, one.first) > 0;
    });
    if (!may_give_elements(*instruction)) continue;
    for (const std::string_view name : instruction->written) left.emplace_back(name, instruction->opcode);
  }
  if (std::ranges::any_of(left, [&left](const auto& one) { return one.second != left.front().second; })) return {};
  const auto names = std::views::keys(left);
  return {names.begin(), names.end()};
}

[[noreturn]] void refuse(std::string_view name, std::string_view why) {
  fail("{} {}; tl.device_print can show it", name, why);
}

}  // namespace

TritonBlocks::TritonBlocks(Texts texts)
    : texts_(std::move(texts)), first_ir_(texts_.first_ir), ir_(texts_.ir), ptx_(list_ptx(texts_.ptx)) {}

const TritonIr::Step& TritonBlocks::last_step(std::string_view name, Assignment assignment) const {
  const TritonIr::Step* written = last_step_in(first_ir_, name, assignment);
  const TritonIr::Step* kept = last_step_in(ir_, name, assignment);
  if (written != nullptr && contains_any(written->text, {"tt.call "}))
    refuse(name,
           std::format("comes from a call at line {}, which leaves no trace of its result", assignment.first_line));
  if (written == nullptr || kept == nullptr)
    refuse(name, std::format("has no code of its own at line {}", assignment.first_line));
  // The sum in `acc += tl.dot(x, y)` becomes part of the product. If any other last step is gone, the one that is left
  // gives only a part of the value.
  const bool is_product = contains_any(written->text, {"arith.addf "}) && contains_any(kept->text, {"tt.dot "}) &&
                          !contains_any(kept->text, {", %cst"});
  if (!is_product && (kept->line != written->line || kept->column != written->column))
    refuse(name, "has been merged into other values");
  return *kept;
}

// Empty unless they stand together: an unrolled or a pipelined loop has several copies, for different rounds.
TritonBlocks::Instructions TritonBlocks::instructions_of(const TritonIr::Step& step) const {
  const auto is_own = [&step](const PtxInstruction& one) { return one.line == step.line && one.column == step.column; };
  // Other steps use selections for their addresses.
  const bool selects = contains_any(step.text, {"arith.select "});
  // A product's operand passes through shared memory, and what comes out of that is what stays.
  const auto is_operand = [&](const PtxInstruction& one) { return is_own(one) && one.opcode.starts_with("ldmatrix"); };
  const bool loads_operand = contains_any(step.text, {"load "}) && std::ranges::any_of(ptx_, is_operand);
  const auto counts = [&](const PtxInstruction& one) {
    if (loads_operand) return is_operand(one);
    return is_own(one) && may_give_elements(one) && (selects || one.opcode != "selp.b32");
  };
  const auto first = std::ranges::find_if(ptx_, counts);
  Instructions own;
  if (first == ptx_.end()) return own;
  for (const PtxInstruction& one : std::span(first, std::ranges::find_if(std::views::reverse(ptx_), counts).base())) {
    if (one.basic_block != first->basic_block || (one.line != step.line && one.line != 0 && !is_copy(one))) return {};
    if (is_own(one) && !is_copy(one)) own.push_back(&one);
  }
  return own;
}

// LLVM gives several values one register if it can, as for a variable that a loop carries.
bool TritonBlocks::holds_at(const PtxInstruction& here, Assignment assignment, const Instructions& own,
                            const std::vector<std::string_view>& registers) const {
  const std::set names(registers.begin(), registers.end());
  const std::uint32_t block = own.front()->basic_block;
  std::uint32_t first_write = own.front()->ptx_line;
  bool is_set_elsewhere = false;
  for (const PtxInstruction& one : ptx_) {
    if (std::ranges::none_of(one.written, [&names](std::string_view name) { return names.contains(name); })) continue;
    if (one.basic_block == block ? one.ptx_line > own.back()->ptx_line : !is_copy(one)) return false;
    is_set_elsewhere |= one.basic_block != block;
    if (one.basic_block == block) first_write = std::min(first_write, one.ptx_line);
  }
  if (here.basic_block != block) return is_set_elsewhere == assignment.is_carried;
  if (here.line > assignment.last_line) return here.ptx_line > own.back()->ptx_line;
  return assignment.is_carried && is_set_elsewhere && here.ptx_line <= first_write;
}

TritonBlocks::Share TritonBlocks::share_of(std::string_view name, std::uint32_t ptx_line,
                                           std::uint32_t call_line) const {
  const auto next = std::ranges::lower_bound(ptx_, ptx_line, {}, &PtxInstruction::ptx_line);
  if (next == ptx_.end() || (next->line == 0 && call_line == 0))
    fail("{} is shown only at a line of the kernel itself", name);
  PtxInstruction here = *next;
  if (call_line != 0) here.line = call_line;
  const std::optional<Assignment> assignment = assignment_before(texts_.source, name, here.line);
  if (!assignment) fail("{} has no value at this line, or one that depends on the way here", name);
  const TritonIr::Step& step = last_step(name, *assignment);
  const Type* element = element_type_of(step);
  if (element == nullptr) refuse(name, "holds computed integers or pointers, which the compiler regroups");
  const Instructions own = instructions_of(step);
  std::vector<std::string_view> registers = results_of(own);
  if (!std::has_single_bit(registers.size())) refuse(name, "has been merged into other values, or is not in registers");
  const std::uint32_t size = size_of_ptx_register(registers.front());
  // A narrow load fills only part of its register.
  const bool is_whole = size % element->size == 0 && !contains_any(own.back()->opcode, {".b8", ".u8", ".s8"});
  if (!is_whole) refuse(name, "is packed in a way that warpsight does not know");
  if (!holds_at(here, *assignment, own, registers)) fail("{} is being computed at this point; try the next line", name);
  const std::size_t count = registers.size() * size / element->size;
  if (!step.gives_block() && count != 1) refuse(name, "has been merged into other values");
  return {step.gives_block() ? &element->array(count) : element, std::move(registers)};
}

}  // namespace warpsight
