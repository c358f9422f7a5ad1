#pragma once

#include <optional>
#include <span>

#include "core/cubin/disassembler.h"
#include "core/model/register.h"

namespace warpsight {

// How many consecutive registers the result takes, at most.
std::uint32_t result_width(const Instruction& instruction);
bool is_predicate(std::string_view operand);

// True unless the instruction certainly leaves the register alone.
bool may_write(const Instruction& instruction, Register target);

// True for an instruction after which control may be anywhere but on the next one.
bool transfers_control(const Instruction& instruction);

// The paths through one function that lead on from one instruction, the origin. Positions count instructions.
// Every answer errs towards "cannot tell".
class PathsFrom {
 public:
  PathsFrom(std::span<const Instruction> code, std::size_t origin);

  // False only if a thread at `position` cannot have come from the origin.
  bool may_reach(std::size_t position) const;

  // True if a thread could have left the function since the origin, and entered it again.
  bool may_return() const { return may_return_; }
  const std::vector<std::size_t>& predecessors_of(std::size_t position) const { return predecessors_.at(position); }

  // True only if a thread at `position` has been through the origin, and `registers` are as they were before it last
  // did.
  bool preserves(std::size_t position, std::span<const Register> registers) const;

 private:
  using Edges = std::vector<std::vector<std::size_t>>;
  static std::vector<bool> flood(const Edges& edges, std::vector<std::size_t> from, std::size_t blocked);

  std::span<const Instruction> code_;
  std::size_t origin_;
  Edges predecessors_;
  std::vector<bool> after_origin_;
  std::vector<bool> avoiding_origin_;
  bool is_open_ended_ = false;  // An indirect branch could lead anywhere.
  bool may_return_ = false;
};

}  // namespace warpsight
