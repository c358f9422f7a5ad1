#pragma once

#include "core/debugger/debuggee.h"
#include "core/expr/value.h"

namespace warpsight {

// The registers and memory of one physical frame of a thread. Without a thread there is only global memory.
class FrameStorage : public expr::Storage {
 public:
  FrameStorage(Debuggee& debuggee, std::optional<Thread> thread, std::size_t physical);

  Bytes read(MemoryRange range) override;
  std::uint32_t read(Register source) override;
  void write(Space space, std::uint64_t address, ByteView bytes) override;
  void write(Register target, std::uint32_t word) override;

  // Where this frame's value of the register is now: a callee may have saved it.
  expr::Piece place_of(Register wanted);
  std::uint32_t word_in(Register wanted) { return word_at(place_of(wanted)); }
  // The stack pointer as the caller has it.
  std::uint32_t frame_base();

  const Thread& thread() const;
  // Where the frame goes on, and the instruction that it is in. They differ in a caller.
  CodeAddress pc() const { return pcs_.back(); }
  CodeAddress instruction() const { return instruction_of(pcs_.size() - 1); }

  // False as long as every lane of the warp would have read the same.
  bool has_read_lane_state() const { return has_read_lane_state_; }
  // Set once a value was looked for in a register that is kept in local memory for the time being.
  bool has_met_spill = false;

 private:
  CodeAddress instruction_of(std::size_t level) const;
  FrameRules rules_of(std::size_t level);
  std::uint32_t word_at(const expr::Piece& place);
  expr::Piece place_in_callee(Register wanted) const;
  [[noreturn]] void unavailable(std::string_view what) const;

  Debuggee& debuggee_;
  std::optional<Thread> thread_;
  CallChain pcs_;  // From the innermost frame to this one.
  std::size_t unwound_ = 0;
  std::map<Register, expr::Piece> saved_;
  bool has_read_lane_state_ = false;
};

}  // namespace warpsight
