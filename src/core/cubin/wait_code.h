#pragma once

#include <set>

#include "core/cubin/machine_code.h"
#include "core/model/memory.h"
#include "core/model/register.h"

namespace warpsight {

// Where a 32-bit operand's value can be had while the warp waits.
struct WordSource {
  enum class Kind : std::uint8_t { kUnknown, kNumber, kRegister, kParameter };
  Kind kind = Kind::kNumber;
  std::uint32_t number = 0;  // The value, or an offset in constant bank 0.
  Register source{};

  bool operator==(const WordSource&) const = default;
};

struct BarrierInstruction {
  std::uint64_t offset = 0;
  bool is_cluster = false;
  WordSource id;
  WordSource threads;  // 0 for the whole block.
  unsigned threads_shift = 0;
};

// A loop that makes no progress of its own.
struct WaitLoop {
  enum class Kind : std::uint8_t { kPoll, kMbarrier, kEmpty };
  struct Term {
    WordSource low;
    WordSource high;
    std::uint32_t scale = 1;
  };

  Kind kind = Kind::kEmpty;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::uint64_t load = 0;  // The instruction that reads memory, or else `first`.
  Space space = Space::kGlobal;
  std::uint32_t size = 0;
  std::vector<Term> terms;  // The address is their sum, plus `displacement`.
  std::int64_t displacement = 0;
  std::set<Register> written;
};

// Recognises the instructions at which a warp waits. Like MachineCode it does without nvdisasm, for sm_75 to sm_120.
// Each question is about a warp that rests at `offset`.
class WaitCode {
 public:
  WaitCode(ByteView code, int architecture);

  // A warp runs on from its barrier until an instruction needs the barrier to be complete.
  std::optional<BarrierInstruction> barrier_behind(std::uint64_t offset) const;

  // Lanes wait on such an instruction for others of their warp.
  bool is_warp_sync(std::uint64_t offset) const;

  // Null unless the innermost loop around it only waits.
  std::optional<WaitLoop> wait_loop_around(std::uint64_t offset) const;

 private:
  std::uint64_t bits(std::uint64_t offset, unsigned first, unsigned count) const;
  std::uint32_t operation(std::uint64_t offset) const { return bits(offset, 0, 9); }
  std::uint32_t opcode(std::uint64_t offset) const { return bits(offset, 0, 12); }
  bool is_guarded(std::uint64_t offset) const;
  WordSource general(std::uint64_t offset, unsigned first, std::uint32_t word = 0) const;
  WordSource uniform(std::uint64_t offset, unsigned first, std::uint32_t word = 0) const;

  std::uint32_t result_width(std::uint64_t offset) const;
  std::vector<Register> results(std::uint64_t offset) const;
  bool is_written(std::uint64_t first, std::uint64_t end, const WordSource& word) const;
  std::optional<WordSource> copied_word(std::uint64_t offset, std::uint32_t word) const;
  std::optional<WordSource> steady_value(const WaitLoop& loop, std::uint64_t before, WordSource word) const;

  BarrierInstruction barrier_at(std::uint64_t offset, std::uint64_t rest) const;
  bool decode_load(std::uint64_t offset, WaitLoop& loop) const;
  bool settle_address(WaitLoop& loop, std::uint64_t rest, bool sleeps) const;

  ByteView code_;
  int architecture_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> branches_;  // From, to.
};

}  // namespace warpsight
