#pragma once

#include <array>
#include <cstdint>

// What the checks write into GPU memory, and what they count there. Device code shares this.
namespace warpsight::protocol {

// Repeated, each is a NaN in all four float types, and an index of over two billion. As float64 they are signalling, so
// that arithmetic turns them into another NaN, as it does in the other types.
enum class Pattern : std::uint16_t { kNone = 0, kCanary = 0x7ff1, kFreed = 0x7ff3, kUnwritten = 0x7ff5 };

constexpr std::uint64_t repeated(Pattern pattern) { return static_cast<std::uint64_t>(pattern) * 0x0001000100010001; }

// By c10::ScalarType plus one, as in a TensorShape.
enum class FloatType : std::uint8_t { kNone = 0, kFloat16 = 6, kFloat32 = 7, kFloat64 = 8, kBfloat16 = 16 };

// 0 for any other type.
constexpr std::uint32_t size_of(FloatType type) {
  if (type == FloatType::kFloat16 || type == FloatType::kBfloat16) return 2;
  return type == FloatType::kFloat32 ? 4 : type == FloatType::kFloat64 ? 8 : 0;
}

// Two are joined by adding their counts and taking the higher of each peak, and an empty one is all zeros. So a peak
// that stands for a least value holds its complement.
struct Tally {
  enum Count : std::uint8_t { kFlaws, kPositiveInfinities, kNegativeInfinities, kUnwritten };
  enum Peak : std::uint8_t { kFirstFlaw, kFirstInfinity, kLowest, kHighest };

  // A flaw is a NaN, or a byte that has lost its pattern.
  std::array<std::uint64_t, 4> counts;
  // Two addresses, and the finite range. A value's sign bit is flipped, and a negative one's other bits too, which
  // makes it order as an unsigned number does.
  std::array<std::uint64_t, 4> peaks;

  constexpr std::uint64_t infinities() const { return counts[kPositiveInfinities] + counts[kNegativeInfinities]; }
};

}  // namespace warpsight::protocol
