#include <random>

#include "agent/check/device/jobs.h"
#include "core/analysis/check_findings.h"
#include "support.h"

namespace warpsight {
namespace {

constexpr std::uint64_t kTable = 0x7f0000000000;

Fault fault_near_a_table(std::uint64_t address) {
  Fault fault;
  fault.kind = FaultKind::kIllegalAddress;
  fault.address = Hex{address};
  fault.memory = MemoryNote{.base = Hex{kTable}, .size = 4096};
  return fault;
}

std::string notes_on(Fault fault) {
  note_painted_values(fault);
  return fault.notes.empty() ? "" : fault.notes.front();
}

TEST(PaintedValues, APatternIsKnownAsAnIndexAndAsAPointer) {
  EXPECT_NE(notes_on(fault_near_a_table(kTable + (0x7ff57ff5ULL * 4))).find("never written"), std::string::npos);
  EXPECT_NE(notes_on(fault_near_a_table(kTable + (0x7ff37ff37ff37ff3ULL * 8))).find("had been freed"),
            std::string::npos);
  EXPECT_NE(notes_on(fault_near_a_table(0x7ff37ff37ff37ff3 + 64)).find("had been freed"), std::string::npos);
  EXPECT_EQ(notes_on(fault_near_a_table(kTable + 4096)), "");
  EXPECT_EQ(notes_on(fault_near_a_table(kTable + (0x7ff57ff6ULL * 4))), "");
}

TEST(Protection, OnlyAWriteInsideTheTensorIsBlamedOnIt) {
  const auto reason_of = [](AccessKind operation, Relation relation) {
    Fault fault = fault_near_a_table(kTable);
    fault.access = Access{operation, Space::kGlobal};
    fault.memory = MemoryNote{.kind = MemoryKind::kProtected, .tensor = TensorNote{.relation = relation, .size = 8}};
    note_protection(fault);
    return fault.reason;
  };
  EXPECT_EQ(reason_of(AccessKind::kAtomic, Relation::kInside), "a thread wrote to a protected tensor");
  EXPECT_EQ(reason_of(AccessKind::kLoad, Relation::kInside), "");
  EXPECT_EQ(reason_of(AccessKind::kStore, Relation::kPastEnd), "");
}

template <typename Memory>
protocol::Tally tally_of(const Memory& memory) {
  protocol::Tally sum{};
  for (std::uint64_t thread = 0; thread < device::kThreadsInBlock; thread++) {
    const protocol::Tally own = device::share_of(memory, thread);
    std::ranges::transform(sum.counts, own.counts, sum.counts.begin(), std::plus());
    std::ranges::transform(sum.peaks, own.peaks, sum.peaks.begin(), std::ranges::max);
  }
  return sum;
}

// Each seed spoils one element among finite ones, with bits from around the borders of the finite range.
TEST(Scan, AgreesWithALookAtEachElement) {
  using protocol::Tally;
  constexpr std::array<std::uint16_t, 10> kBorders{0x7f7f, 0x7f80, 0x7f81, 0x7fff, 0xff7f,
                                                   0xff80, 0xff81, 0xffff, 0x8000, 0x7ff5};
  for (unsigned seed = 0; seed < 200; seed++) {
    std::mt19937 chance(seed);
    std::vector<std::uint16_t> elements(1 + (chance() % 20'000));
    for (std::uint16_t& bits : elements)
      bits = static_cast<std::uint16_t>(chance() & (seed % 3 == 0 ? 0x3fff : 0xbfff));
    elements[chance() % elements.size()] = kBorders[seed % kBorders.size()];
    Tally wanted{};
    for (const std::uint16_t& bits : elements) {
      const auto number = std::bit_cast<float>(std::uint32_t{bits} << 16U);
      const std::uint64_t key = bits ^ (std::signbit(number) ? 0xffffU : 0x8000U);
      if (bits == 0x7ff5) {
        wanted.counts[Tally::kUnwritten]++;
      } else if (std::isfinite(number)) {
        device::raise(wanted.peaks[Tally::kLowest], ~key);
        device::raise(wanted.peaks[Tally::kHighest], key);
      } else {
        wanted.counts[std::isnan(number) ? Tally::kFlaws
                      : number > 0       ? Tally::kPositiveInfinities
                                         : Tally::kNegativeInfinities]++;
        wanted.peaks[std::isnan(number) ? Tally::kFirstFlaw : Tally::kFirstInfinity] =
            ~std::bit_cast<std::uint64_t>(&bits);
      }
    }
    const Tally found = tally_of(device::ScannedMemory{std::bit_cast<std::uint64_t>(elements.data()),
                                                       2 * elements.size(), 1, 1, protocol::FloatType::kBfloat16});
    EXPECT_EQ(std::pair(found.counts, found.peaks), std::pair(wanted.counts, wanted.peaks)) << seed;
  }
}

}  // namespace
}  // namespace warpsight
