#pragma once

#include <optional>

#include "base/bytes.h"

namespace warpsight {

// The few facts that a hang report and stepping need, decoded here because nvdisasm takes a third of a second to start.
// They hold for sm_75 to sm_120, and a test compares them with nvdisasm.
class MachineCode {
 public:
  // What an instruction does to the flow of control.
  enum class Flow : std::uint8_t {
    kPlain,
    kJump,
    kBranch,  // It may jump.
    kCall,
    kReturn,
    kExit,
    kTrapping,
    kWarpSync,  // Other lanes of a diverged warp may take over.
    kBlockBarrier,
    kOtherWait,  // For a cluster, a warp group or another grid.
    kIndirect,
  };
  MachineCode(ByteView code, int architecture) : code_(code), architecture_(architecture) {}

  // True for a barrier instruction at which a warp waits for others of its block, and not one that only arrives.
  bool waits_at_block_barrier(std::uint64_t offset) const;

  // Where the branch at `offset` goes; null for any other instruction.
  std::optional<std::uint64_t> branch_target(std::uint64_t offset) const;

  // The offset of the last branch back to `offset`; null if no loop begins there.
  std::optional<std::uint64_t> end_of_loop_at(std::uint64_t offset) const;

  Flow flow_at(std::uint64_t offset) const;
  bool is_guarded(std::uint64_t offset) const;
  // Where a relative call goes; null for any other instruction.
  std::optional<std::uint64_t> call_target(std::uint64_t offset) const;
  // For any instruction that is known to have a target.
  std::uint64_t relative_target(std::uint64_t offset) const;

  // False only if the instruction certainly leaves that general register as it is.
  bool may_change(std::uint64_t offset, std::uint32_t number) const;
  bool stores_locally(std::uint64_t offset) const;
  // The constant part of the address of a local store of at most one word; null for any other instruction.
  std::optional<std::uint32_t> offset_of_word_store(std::uint64_t offset) const;

 private:
  std::uint64_t bits(std::uint64_t offset, unsigned first, unsigned count) const;

  ByteView code_;
  int architecture_;
};

// "sm_90a" gives 90; 0 if the name has no number.
int architecture_number(std::string_view name);

}  // namespace warpsight
