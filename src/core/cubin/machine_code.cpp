#include "core/cubin/machine_code.h"

#include "base/numbers.h"
#include "core/cubin/instruction_word.h"
#include "core/model/coordinates.h"

namespace warpsight {
namespace {

// The low nine bits name the operation, and the next three the form of its operands.
enum Operation : std::uint16_t {
  kMove = 0x002,
  kAwaitGrid = 0x02e,
  kBarrier = 0x11d,
  kConverge = 0x141,
  kLeaveLoop = 0x142,
  kAbsoluteCall = 0x143,
  kRelativeCall = 0x144,
  kPrepareToConverge = 0x145,
  kYield = 0x146,
  kBranch = 0x147,
  kSyncWarp = 0x148,
  kIndirectBranch = 0x149,
  kAbsoluteJump = 0x14a,
  kIndirectJump = 0x14c,
  kExit = 0x14d,
  kReturn = 0x150,
  kUniformBranch = 0x158,
  kUniformJump = 0x159,
  kTrap = 0x15c,
  kSleep = 0x15d,
  kStoreLocal = 0x187,
  kAwaitWarpGroup = 0x1c5,
  kAwaitCluster = 0x1c7,
  kAwaitRegisters = 0x1c8,
};

constexpr std::uint64_t kAlways = 7;  // The predicate PT.
constexpr std::uint64_t kArriveOnly = 1;

}  // namespace

std::uint64_t MachineCode::bits(std::uint64_t offset, unsigned first, unsigned count) const {
  return InstructionWord(code_, offset).bits(first, count);
}

bool MachineCode::waits_at_block_barrier(std::uint64_t offset) const {
  return bits(offset, 0, 9) == kBarrier && bits(offset, 77, 2) != kArriveOnly;
}

std::optional<std::uint64_t> MachineCode::branch_target(std::uint64_t offset) const {
  return bits(offset, 0, 9) == kBranch ? std::optional(relative_target(offset)) : std::nullopt;
}

std::optional<std::uint64_t> MachineCode::call_target(std::uint64_t offset) const {
  constexpr std::uint64_t kImmediateForm = 4;
  return bits(offset, 0, 9) == kRelativeCall && bits(offset, 9, 3) == kImmediateForm
             ? std::optional(relative_target(offset))
             : std::nullopt;
}

std::uint64_t MachineCode::relative_target(std::uint64_t offset) const {
  const auto high = static_cast<std::uint64_t>(InstructionWord(code_, offset).signed_bits(34, 48));
  const std::uint64_t words = architecture_ >= 90 ? high << 8 | bits(offset, 16, 8) : high;
  return offset + kInstructionSize + (words * 4);
}

std::optional<std::uint64_t> MachineCode::end_of_loop_at(std::uint64_t offset) const {
  std::optional<std::uint64_t> end;
  for (std::uint64_t at = offset; at + kInstructionSize <= code_.size(); at += kInstructionSize) {
    if (branch_target(at) == offset) end = at;
  }
  return end;
}

bool MachineCode::is_guarded(std::uint64_t offset) const {
  return bits(offset, 12, 4) != kAlways || bits(offset, 87, 4) != kAlways;
}

MachineCode::Flow MachineCode::flow_at(std::uint64_t offset) const {
  switch (bits(offset, 0, 9)) {
    case kBranch: {
      constexpr std::uint64_t kPlainForm =
          4;  // Others depend on a uniform predicate, or on whether the warp has diverged.
      return is_guarded(offset) || bits(offset, 9, 3) != kPlainForm || bits(offset, 32, 2) != 0 ? Flow::kBranch
                                                                                                : Flow::kJump;
    }
    case kAbsoluteCall:
    case kRelativeCall: return Flow::kCall;
    case kReturn: return Flow::kReturn;
    case kExit: return Flow::kExit;
    case kTrap: return Flow::kTrapping;
    case kConverge:
    case kYield:
    case kSyncWarp:
    case kSleep: return Flow::kWarpSync;
    case kBarrier: return waits_at_block_barrier(offset) ? Flow::kBlockBarrier : Flow::kPlain;
    case kAwaitGrid:
    case kAwaitWarpGroup:
    case kAwaitCluster:
    case kAwaitRegisters: return Flow::kOtherWait;
    case kIndirectBranch:
    case kAbsoluteJump:
    case kIndirectJump:
    case kUniformBranch:
    case kUniformJump: return Flow::kIndirect;
    default: return Flow::kPlain;
  }
}

bool MachineCode::may_change(std::uint64_t offset, std::uint32_t number) const {
  const std::uint64_t operation = bits(offset, 0, 9);
  if (operation == kBranch || operation == kConverge || operation == kPrepareToConverge || operation == kLeaveLoop)
    return false;
  constexpr std::uint64_t kWidestResult = 4;
  return number - bits(offset, 16, 8) < (operation == kMove ? 1 : kWidestResult);
}

bool MachineCode::stores_locally(std::uint64_t offset) const { return bits(offset, 0, 9) == kStoreLocal; }

std::optional<std::uint32_t> MachineCode::offset_of_word_store(std::uint64_t offset) const {
  constexpr std::uint64_t kWordSize = 4;  // Smaller codes are bytes and halves, and larger ones vectors.
  if (!stores_locally(offset) || bits(offset, 73, 3) > kWordSize) return std::nullopt;
  return static_cast<std::uint32_t>(bits(offset, 40, 24));
}

int architecture_number(std::string_view name) {
  return name.starts_with("sm_") ? leading_number<int>(name.substr(3)) : 0;
}

}  // namespace warpsight
