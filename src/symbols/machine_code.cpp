#include "symbols/machine_code.h"

#include <charconv>

#include "base/byte_reader.h"
#include "model/coordinates.h"

namespace warpsight {
namespace {

// The low nine bits name the operation, and the next three the form of its operands.
constexpr std::uint64_t kBarrier = 0x11d;
constexpr std::uint64_t kBranch = 0x147;
constexpr std::uint64_t kArriveOnly = 1;

}  // namespace

std::uint64_t MachineCode::bits(std::uint64_t offset, unsigned first, unsigned count) const {
  __extension__ using Word = unsigned __int128;
  const auto instruction = ByteReader(code_, "a function's code").seek(offset).read<Word>();
  return static_cast<std::uint64_t>(instruction >> first) & ((std::uint64_t{1} << count) - 1);
}

bool MachineCode::waits_at_block_barrier(std::uint64_t offset) const {
  return bits(offset, 0, 9) == kBarrier && bits(offset, 77, 2) != kArriveOnly;
}

std::optional<std::uint64_t> MachineCode::branch_target(std::uint64_t offset) const {
  if (bits(offset, 0, 9) != kBranch) return std::nullopt;
  const auto high = static_cast<std::uint64_t>(static_cast<std::int64_t>(bits(offset, 34, 48) << 16) >> 16);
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

int architecture_number(std::string_view name) {
  int number = 0;
  if (name.starts_with("sm_")) std::from_chars(name.data() + 3, name.data() + name.size(), number);
  return number;
}

}  // namespace warpsight
