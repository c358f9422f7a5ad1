#pragma once

#include <cstdint>

// Finds a line in the co_linetable of a Python code object. `next` gives its next byte, or -1 at its end. Offsets count
// bytes of bytecode, and 0 stands for no line.
namespace warpsight::agent {

// Python 3.10: pairs of a length and a signed step in lines.
template <typename Next>
std::uint32_t line_in_pairs(Next next, std::uint32_t line, std::uint64_t offset) {
  constexpr std::int8_t kNoLine = -128;
  std::uint64_t end = 0;
  for (int length = 0; (length = next()) >= 0;) {
    const auto step = static_cast<std::int8_t>(next());
    if (step != kNoLine) line += step;
    end += length;
    if (offset < end) return step != kNoLine ? line : 0;
  }
  return 0;
}

// Python 3.11 and later: entries that start with a byte whose top bit is set, and which holds a form and a length.
template <typename Next>
std::uint32_t line_in_locations(Next next, std::uint32_t line, std::uint64_t offset) {
  constexpr int kSameLine = 10;  // The two after it step by one and two lines.
  constexpr int kNoColumns = 13;
  constexpr int kLong = 14;
  constexpr int kNoLine = 15;
  std::uint64_t end = 0;
  for (int byte = 0; (byte = next()) >= 0;) {
    if (byte < 0x80) continue;
    const int form = byte >> 3 & 15;
    end += 2 * ((byte & 7) + 1);
    if (form == kNoColumns || form == kLong) {
      std::uint32_t step = 0;
      for (unsigned shift = 0, more = 1; more != 0 && shift < 32; shift += 6) {
        const auto piece = static_cast<std::uint32_t>(next());
        step |= (piece & 63) << shift;
        more = piece & 64;
      }
      line += (step & 1) != 0 ? -(step >> 1) : step >> 1;
    } else if (form > kSameLine && form < kNoColumns) {
      line += form - kSameLine;
    }
    if (offset < end) return form != kNoLine ? line : 0;
  }
  return 0;
}

}  // namespace warpsight::agent
