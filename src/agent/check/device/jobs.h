#pragma once

#include <array>
#include <cstdint>

#include "agent/protocol/tally.h"

// One thread's share of the checks' kernels. The tests' stand-in driver runs the same code on the host.
#ifdef __CUDACC__
#define WARPSIGHT_ON_GPU __device__ __forceinline__
#else
#define WARPSIGHT_ON_GPU inline
#endif

namespace warpsight::device {

using protocol::FloatType;
using protocol::Pattern;
using protocol::Tally;

constexpr std::uint32_t kThreadsInBlock = 256;
constexpr std::uint32_t kOutcomes = 16384;

// In the host's memory, where the host sees it arrive without a call of the driver. `ticket` is written last.
struct Outcome {
  Tally tally;
  std::uint64_t ticket;
};

// What a thread loads or stores at once.
struct alignas(16) Unit {
  std::uint64_t low;
  std::uint64_t high;
};

// It is verified and then painted, each unless its pattern is kNone.
struct Stretch {
  std::uint64_t start;
  std::uint64_t end;
  Pattern expected;
  Pattern painted;
};

struct PaintedMemory {
  std::array<Stretch, 4> stretches;
  std::uint64_t ticket;  // 0 if nothing is expected.
  std::uint32_t blocks;
};

struct ScannedMemory {
  std::uint64_t start;  // Of a unit.
  std::uint64_t size;
  std::uint64_t ticket;
  std::uint32_t blocks;
  FloatType type;
};

// Each row of the grid has one entry of `memory`. No two stretches of a job overlap.
template <typename Memory, std::size_t Rows>
struct Job {
  std::array<Memory, Rows> memory;
  Outcome* outcomes;
};
// A launch takes longer the larger its arguments are, so one block has a kernel of its own.
using PaintJob = Job<PaintedMemory, 1>;
using BatchPaintJob = Job<PaintedMemory, 32>;
using ScanJob = Job<ScannedMemory, 16>;

WARPSIGHT_ON_GPU void raise(std::uint64_t& peak, std::uint64_t value) { peak = value > peak ? value : peak; }

template <typename T>
WARPSIGHT_ON_GPU T& at(std::uint64_t address) {
  return *reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

WARPSIGHT_ON_GPU std::uint8_t byte_of(Pattern pattern, std::uint64_t address) {
  return static_cast<std::uint8_t>(static_cast<std::uint16_t>(pattern) >> (address % 2 * 8));
}

WARPSIGHT_ON_GPU void paint_byte(const Stretch& stretch, std::uint64_t address, Tally& tally) {
  if (stretch.expected != Pattern::kNone && at<std::uint8_t>(address) != byte_of(stretch.expected, address)) {
    tally.counts[Tally::kFlaws]++;
    raise(tally.peaks[Tally::kFirstFlaw], ~address);
  }
  if (stretch.painted != Pattern::kNone) at<std::uint8_t>(address) = byte_of(stretch.painted, address);
}

WARPSIGHT_ON_GPU bool is_as_expected(const Stretch& stretch, std::uint64_t unit) {
  if (stretch.expected == Pattern::kNone) return true;
  const Unit found = at<Unit>(unit);
  return found.low == repeated(stretch.expected) && found.high == repeated(stretch.expected);
}

WARPSIGHT_ON_GPU Tally share_of(const PaintedMemory& memory, std::uint64_t thread) {
  const std::uint64_t step = std::uint64_t{memory.blocks} * kThreadsInBlock * sizeof(Unit);
  Tally tally{};
  for (const Stretch stretch : memory.stretches) {
    for (std::uint64_t unit = ((stretch.start / sizeof(Unit)) + thread) * sizeof(Unit); unit < stretch.end;
         unit += step) {
      if (unit < stretch.start || unit + sizeof(Unit) > stretch.end || !is_as_expected(stretch, unit)) {
        for (std::uint64_t address = unit; address < unit + sizeof(Unit) && address < stretch.end; address++) {
          if (address >= stretch.start) paint_byte(stretch, address, tally);
        }
      } else if (stretch.painted != Pattern::kNone) {
        at<Unit>(unit) = {repeated(stretch.painted), repeated(stretch.painted)};
      }
    }
  }
  return tally;
}

// `Number` is 32 bits wide wherever that is enough, as the GPU needs two instructions for 64.
template <typename Word, typename Number, Number Infinity>
class Scanner {
 public:
  WARPSIGHT_ON_GPU Tally share_of(const ScannedMemory& memory, std::uint64_t thread, std::uint64_t threads) {
    const std::uint64_t whole_end = memory.start + (memory.size / sizeof(Unit) * sizeof(Unit));
    const std::uint64_t step = threads * sizeof(Unit);
    for (std::uint64_t first = memory.start + (thread * sizeof(Unit)); first < whole_end; first += kLoads * step) {
      std::array<Unit, kLoads> units;
      for (unsigned load = 0; load < kLoads; load++)
        units[load] = at<Unit>(first + (load * step) < whole_end ? first + (load * step) : first);
      if (take_if_finite(units)) continue;
      for (std::uint64_t unit = first; unit < first + (kLoads * step) && unit < whole_end; unit += step)
        look_into(unit);
    }
    if (const std::uint64_t last = whole_end + (thread * sizeof(Word));
        last + sizeof(Word) <= memory.start + memory.size)
      look_at(last);
    if (highest_ == 0) return tally_;
    tally_.peaks[Tally::kLowest] = ~std::uint64_t{lowest_ >> kSpareBits};
    tally_.peaks[Tally::kHighest] = highest_ >> kSpareBits;
    return tally_;
  }

 private:
  // So many must be under way at once for the memory to come near its bandwidth.
  static constexpr unsigned kLoads = 4;
  static constexpr unsigned kBits = 8 * sizeof(Word);
  static constexpr unsigned kSpareBits = (8 * sizeof(Number)) - kBits;
  static constexpr Number kSign = Number{1} << (kBits - 1);
  static constexpr Number kTop = kSign << kSpareBits;

  // The order of the tally's peaks, for an element in the top bits. Whatever lies below it does no harm.
  WARPSIGHT_ON_GPU static Number key_of(Number bits) { return bits ^ (bits >= kTop ? ~Number{0} : kTop); }

  WARPSIGHT_ON_GPU static void widen(Number& lowest, Number& highest, Number key) {
    lowest = key < lowest ? key : lowest;
    highest = key > highest ? key : highest;
  }

  // Infinities and NaNs have the extreme keys, so the common case needs no test of each element.
  WARPSIGHT_ON_GPU bool take_if_finite(const std::array<Unit, kLoads>& units) {
    constexpr Number kKeyOfInfinity = (Infinity << kSpareBits) | kTop;
    Number lowest = lowest_;
    Number highest = highest_;
    for (const Unit& unit : units) {
      for (unsigned bit = 0; bit < 128; bit += 8 * sizeof(Number)) {
        const auto bits = static_cast<Number>((bit < 64 ? unit.low : unit.high) >> (bit % 64));
        widen(lowest, highest, key_of(bits));
        if (kSpareBits > 0) widen(lowest, highest, key_of(bits << kSpareBits));
      }
    }
    if (highest >= kKeyOfInfinity || lowest <= ~kKeyOfInfinity) return false;
    lowest_ = lowest;
    highest_ = highest;
    return true;
  }

  WARPSIGHT_ON_GPU void look_into(std::uint64_t unit) {
    if (is_as_expected({0, 0, Pattern::kUnwritten, Pattern::kNone}, unit)) {
      tally_.counts[Tally::kUnwritten] += sizeof(Unit) / sizeof(Word);
    } else {
      for (std::uint64_t address = unit; address < unit + sizeof(Unit); address += sizeof(Word)) look_at(address);
    }
  }

  WARPSIGHT_ON_GPU void look_at(std::uint64_t address) {
    const Number bits = at<Word>(address);
    const Number magnitude = bits & (kSign - 1);
    if (magnitude < Infinity) {
      widen(lowest_, highest_, key_of(bits << kSpareBits));
    } else if (bits == static_cast<Word>(repeated(Pattern::kUnwritten))) {
      tally_.counts[Tally::kUnwritten]++;
    } else if (magnitude > Infinity) {
      tally_.counts[Tally::kFlaws]++;
      raise(tally_.peaks[Tally::kFirstFlaw], ~address);
    } else {
      tally_.counts[Tally::kPositiveInfinities] += bits < kSign ? 1 : 0;
      tally_.counts[Tally::kNegativeInfinities] += bits < kSign ? 0 : 1;
      raise(tally_.peaks[Tally::kFirstInfinity], ~address);
    }
  }

  Tally tally_{};
  Number lowest_ = ~Number{0};
  Number highest_ = 0;
};

WARPSIGHT_ON_GPU Tally share_of(const ScannedMemory& memory, std::uint64_t thread) {
  using std::uint16_t, std::uint32_t, std::uint64_t;
  const uint64_t threads = uint64_t{memory.blocks} * kThreadsInBlock;
  switch (memory.type) {
    case FloatType::kFloat16: return Scanner<uint16_t, uint32_t, 0x7c00>().share_of(memory, thread, threads);
    case FloatType::kBfloat16: return Scanner<uint16_t, uint32_t, 0x7f80>().share_of(memory, thread, threads);
    case FloatType::kFloat32: return Scanner<uint32_t, uint32_t, 0x7f800000>().share_of(memory, thread, threads);
    default: return Scanner<uint64_t, uint64_t, uint64_t{0x7ff} << 52>().share_of(memory, thread, threads);
  }
}

}  // namespace warpsight::device
