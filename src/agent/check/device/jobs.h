#pragma once

#include <array>
#include <cstdint>

#include "agent/protocol/tally.h"

// One thread's share of the checks' two kernels. The tests' stand-in driver runs the same code on the host.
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

struct Stretch {
  std::uint64_t start;
  std::uint64_t end;
  Pattern pattern;
};

// Verifies some stretches of memory, and then paints others, which may overlap them.
struct PaintJob {
  using Stretches = std::array<Stretch, 4>;

  Stretches expected;
  Stretches painted;
  std::array<Stretch, 8> windows;  // They cover both in whole units, and do not overlap.
  Outcome* outcomes;
  std::uint64_t ticket;  // 0 if nothing is expected.
};

struct ScannedMemory {
  std::uint64_t start;  // Of a unit.
  std::uint64_t size;
  std::uint64_t ticket;
  std::uint32_t blocks;
  FloatType type;
};

// One for each row of the grid.
struct ScanJob {
  std::array<ScannedMemory, 16> memory;
  Outcome* outcomes;
};

WARPSIGHT_ON_GPU void raise(std::uint64_t& peak, std::uint64_t value) { peak = value > peak ? value : peak; }

template <typename T>
WARPSIGHT_ON_GPU T& at(std::uint64_t address) {
  return *reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The pattern of the stretch that holds all those bytes, or kNone.
WARPSIGHT_ON_GPU Pattern pattern_over(const PaintJob::Stretches& stretches, std::uint64_t start, std::uint64_t size) {
  Pattern found = Pattern::kNone;
  for (const Stretch& stretch : stretches) {
    if (stretch.start <= start && start + size <= stretch.end) found = stretch.pattern;
  }
  return found;
}

WARPSIGHT_ON_GPU bool touches(const PaintJob::Stretches& stretches, std::uint64_t unit) {
  bool does = false;
  for (const Stretch& stretch : stretches) does |= stretch.start < unit + sizeof(Unit) && unit < stretch.end;
  return does;
}

WARPSIGHT_ON_GPU std::uint8_t byte_of(Pattern pattern, std::uint64_t address) {
  return static_cast<std::uint8_t>(static_cast<std::uint16_t>(pattern) >> (address % 2 * 8));
}

WARPSIGHT_ON_GPU void verify_unit(const PaintJob::Stretches& expected, std::uint64_t unit, Tally& tally) {
  if (!touches(expected, unit)) return;
  if (const Pattern whole = pattern_over(expected, unit, sizeof(Unit)); whole != Pattern::kNone) {
    const Unit found = at<Unit>(unit);
    if (found.low == repeated(whole) && found.high == repeated(whole)) return;
  }
  for (std::uint64_t address = unit; address < unit + sizeof(Unit); address++) {
    const Pattern pattern = pattern_over(expected, address, 1);
    if (pattern == Pattern::kNone || at<std::uint8_t>(address) == byte_of(pattern, address)) continue;
    tally.counts[Tally::kFlaws]++;
    raise(tally.peaks[Tally::kFirstFlaw], ~address);
  }
}

WARPSIGHT_ON_GPU void paint_unit(const PaintJob::Stretches& painted, std::uint64_t unit) {
  if (const Pattern whole = pattern_over(painted, unit, sizeof(Unit)); whole != Pattern::kNone) {
    at<Unit>(unit) = {repeated(whole), repeated(whole)};
  } else if (touches(painted, unit)) {
    for (std::uint64_t address = unit; address < unit + sizeof(Unit); address++) {
      const Pattern pattern = pattern_over(painted, address, 1);
      if (pattern != Pattern::kNone) at<std::uint8_t>(address) = byte_of(pattern, address);
    }
  }
}

WARPSIGHT_ON_GPU Tally paint_share(const PaintJob& job, std::uint64_t thread, std::uint64_t threads) {
  Tally tally{};
  for (const Stretch& window : job.windows) {
    for (std::uint64_t unit = window.start + (thread * sizeof(Unit)); unit < window.end;
         unit += threads * sizeof(Unit)) {
      verify_unit(job.expected, unit, tally);
      paint_unit(job.painted, unit);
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
    std::uint64_t address = memory.start + (thread * sizeof(Unit));
    // Two loads are under way at once, which the memory needs to come near its bandwidth.
    for (; address + step < whole_end; address += 2 * step) {
      const Unit first = at<Unit>(address);
      const Unit second = at<Unit>(address + step);
      look_at(first, address);
      look_at(second, address + step);
    }
    if (address < whole_end) look_at(at<Unit>(address), address);
    if (address = whole_end + (thread * sizeof(Word)); address + sizeof(Word) <= memory.start + memory.size)
      look_at(Number{at<Word>(address)}, address);
    if (highest_ == 0) return tally_;
    tally_.peaks[Tally::kLowest] = ~std::uint64_t{lowest_};
    tally_.peaks[Tally::kHighest] = highest_;
    return tally_;
  }

 private:
  static constexpr unsigned kBits = 8 * sizeof(Word);
  static constexpr Number kAll = static_cast<Word>(~Word{0});
  static constexpr Number kSign = Number{1} << (kBits - 1);
  static constexpr Number kUnwritten = static_cast<Word>(protocol::repeated(Pattern::kUnwritten));

  WARPSIGHT_ON_GPU void look_at(Unit unit, std::uint64_t address) {
    for (unsigned bit = 0; bit < 128; bit += kBits)
      look_at(Number{static_cast<Word>((bit < 64 ? unit.low : unit.high) >> (bit % 64))}, address + (bit / 8));
  }

  WARPSIGHT_ON_GPU void look_at(Number bits, std::uint64_t address) {
    const Number magnitude = bits & (kSign - 1);
    if (magnitude < Infinity) {
      const Number key = bits ^ (bits >= kSign ? kAll : kSign);
      lowest_ = key < lowest_ ? key : lowest_;
      highest_ = key > highest_ ? key : highest_;
    } else if (bits == kUnwritten) {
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
  Number lowest_ = kAll;
  Number highest_ = 0;
};

WARPSIGHT_ON_GPU Tally scan_share(const ScannedMemory& memory, std::uint64_t thread) {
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
