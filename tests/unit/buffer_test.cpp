#include "core/debugger/buffer.h"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "base/failure.h"

namespace warpsight {
namespace {

// Memory that holds one array, at address 0.
class ArrayStorage final : public expr::Storage {
 public:
  template <typename Element>
  ArrayStorage(std::string_view type, const std::vector<Element>& elements)
      : buffer_{&builtin_type(type), Space::kGlobal, 0, {elements.size()}, {1}} {
    for (const Element& element : elements) append(bytes_, bytes_of(element));
  }

  BufferStatistics statistics() {
    return statistics_of(buffer_, *this, [](std::uint64_t) {});
  }
  std::vector<std::uint64_t> places_of(std::uint64_t bits) {
    return find_in(buffer_, expr::Value::of(*buffer_.element, bits), 20, *this, [](std::uint64_t) {}).first_places;
  }

  std::uint64_t unreadable_of(std::uint64_t count) {
    buffer_.shape = {count};
    return unreadable_at_end(buffer_, *this);
  }

  Bytes read(MemoryRange range) override {
    if (range.address + range.size > bytes_.size()) throw expr::Unavailable::unreadable("no memory");
    const ByteView part = ByteView(bytes_).subspan(range.address, range.size);
    return {part.begin(), part.end()};
  }
  std::uint32_t read(Register /*source*/) override { fail("it has no registers"); }
  void write(Space /*space*/, std::uint64_t /*address*/, ByteView /*bytes*/) override { fail("it was written"); }
  void write(Register /*target*/, std::uint32_t /*word*/) override { fail("it was written"); }

 private:
  Buffer buffer_;
  Bytes bytes_;
};

std::pair<std::uint64_t, std::uint64_t> places_of_extremes(const BufferStatistics& found) {
  if (!found.minimum || !found.maximum) fail("no element is finite");
  return {found.minimum->place, found.maximum->place};
}

// Neighbours at both ends of the range, which a type that is too narrow would take for equal.
template <typename Integer>
void expect_exact_extremes(std::string_view type) {
  SCOPED_TRACE(type);
  constexpr Integer kLeast = std::numeric_limits<Integer>::min();
  constexpr Integer kMost = std::numeric_limits<Integer>::max();
  ArrayStorage array(type, std::vector<Integer>{kLeast + 1, kMost - 1, kLeast, kMost});
  const BufferStatistics found = array.statistics();
  EXPECT_EQ(places_of_extremes(found), std::pair(2UL, 3UL));
  EXPECT_EQ(found.mean, std::is_signed_v<Integer> ? -0.5 : static_cast<double>(kMost) / 2);
  EXPECT_EQ(array.places_of(kMost), std::vector{3UL});
}

TEST(Buffer, AShortEndThatCannotBeReadIsMeasured) {
  ArrayStorage array("float", std::vector<float>(1000));
  EXPECT_EQ(array.unreadable_of(1000), 0U);
  EXPECT_EQ(array.unreadable_of(1001), 1U);
  EXPECT_EQ(array.unreadable_of(1704), 704U);
  EXPECT_EQ(array.unreadable_of(1'000'000), 0U);
}

TEST(Buffer, IntegersOfEverySizeAreExact) {
  expect_exact_extremes<std::int8_t>("int8_t");
  expect_exact_extremes<std::uint8_t>("uint8_t");
  expect_exact_extremes<std::int16_t>("int16_t");
  expect_exact_extremes<std::uint16_t>("uint16_t");
  expect_exact_extremes<std::int32_t>("int32_t");
  expect_exact_extremes<std::uint32_t>("uint32_t");
  expect_exact_extremes<std::int64_t>("int64_t");
  expect_exact_extremes<std::uint64_t>("uint64_t");
}

// The words are 3, a NaN, -1 and an infinity.
template <typename Word>
void expect_finite_statistics(std::string_view type, const std::vector<Word>& words) {
  SCOPED_TRACE(type);
  const BufferStatistics found = ArrayStorage(type, words).statistics();
  EXPECT_EQ(places_of_extremes(found), std::pair(2UL, 0UL));
  EXPECT_EQ(found.mean, 1);
  EXPECT_EQ(std::pair(found.nans.count, found.nans.first_place), std::pair(1UL, 1UL));
  EXPECT_EQ(std::pair(found.infinities.count, found.infinities.first_place), std::pair(1UL, 3UL));
}

TEST(Buffer, NansAndInfinitiesAreCountedApart) {
  expect_finite_statistics<std::uint8_t>("__nv_fp8_e5m2", {0x42, 0x7e, 0xbc, 0x7c});
  expect_finite_statistics<std::uint16_t>("half", {0x4200, 0x7e00, 0xbc00, 0x7c00});
  expect_finite_statistics<std::uint16_t>("bf16", {0x4040, 0x7fc0, 0xbf80, 0x7f80});
  expect_finite_statistics<float>("float", {3, NAN, -1, INFINITY});
  expect_finite_statistics<double>("double", {3, NAN, -1, INFINITY});
}

TEST(Buffer, TheMeanOfTheLargestFloatsIsFinite) {
  EXPECT_EQ(ArrayStorage("float", std::vector(4, FLT_MAX)).statistics().mean, FLT_MAX);
  EXPECT_EQ(ArrayStorage("double", std::vector(4, DBL_MAX)).statistics().mean, DBL_MAX);
}

TEST(Buffer, PlacesCountOnFromOnePieceToTheNext) {
  std::vector<std::int64_t> elements(300'000);
  elements[140'000] = -1;
  elements.back() = 1;
  EXPECT_EQ(places_of_extremes(ArrayStorage("int64_t", elements).statistics()), std::pair(140'000UL, 299'999UL));
}

}  // namespace
}  // namespace warpsight
