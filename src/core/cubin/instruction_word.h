#pragma once

#include "base/byte_reader.h"

namespace warpsight {

// The 128 bits of one instruction, for sm_75 to sm_120.
class InstructionWord {
 public:
  InstructionWord(ByteView code, std::uint64_t offset)
      : word_(ByteReader(code, "a function's code").seek(offset).read<Word>()) {}

  std::uint64_t bits(unsigned first, unsigned count) const {
    return static_cast<std::uint64_t>(word_ >> first) & ((std::uint64_t{1} << count) - 1);
  }
  std::int64_t signed_bits(unsigned first, unsigned count) const {
    return static_cast<std::int64_t>(bits(first, count) << (64 - count)) >> (64 - count);
  }
  bool bit(unsigned index) const { return bits(index, 1) != 0; }

 private:
  __extension__ using Word = unsigned __int128;
  Word word_;
};

}  // namespace warpsight
