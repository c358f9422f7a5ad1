#include "core/expr/floats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <ranges>

namespace warpsight::expr {
namespace {

struct SmallFloat {
  std::uint64_t sign;
  int mantissa_bits;
  int bias;
  std::uint64_t first_special;  // The first pattern that is not a finite number.
  bool has_infinity;

  explicit SmallFloat(const Type& type)
      : sign(type.size == 1 ? 0x80 : 0x8000),
        mantissa_bits(std::countr_zero(sign) - static_cast<int>(type.exponent_bits)),
        bias((1 << (type.exponent_bits - 1)) - 1),
        // e4m3 gives its top exponent to numbers, all but the one pattern for NaN.
        first_special(type.exponent_bits == 4 ? sign - 1 : sign - (std::uint64_t{1} << mantissa_bits)),
        has_infinity(type.exponent_bits != 4) {}

  double magnitude(std::uint64_t bits) const {
    const int exponent = static_cast<int>(bits >> mantissa_bits);
    const std::uint64_t one = std::uint64_t{1} << mantissa_bits;
    return std::ldexp(static_cast<double>((bits % one) + (exponent != 0 ? one : 0)),
                      std::max(exponent, 1) - bias - mantissa_bits);
  }
};

}  // namespace

double decode_float(const Type& type, std::uint64_t bits) {
  if (type.size >= 8) return std::bit_cast<double>(bits);
  if (type.size > 2) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const SmallFloat format(type.plain());
  const std::uint64_t rest = bits & (format.sign - 1);
  const bool is_infinite = rest == format.first_special && format.has_infinity;
  if (rest >= format.first_special && !is_infinite) return std::numeric_limits<double>::quiet_NaN();
  const double magnitude = is_infinite ? std::numeric_limits<double>::infinity() : format.magnitude(rest);
  return (bits & format.sign) != 0 ? -magnitude : magnitude;
}

std::uint64_t encode_float(const Type& type, double number) {
  if (type.size >= 8) return std::bit_cast<std::uint64_t>(number);
  if (type.size > 2) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
  const SmallFloat format(type.plain());
  if (std::isnan(number)) return format.sign - 1;
  const double wanted = std::abs(number);
  const auto patterns = std::views::iota(std::uint64_t{0}, format.first_special - (type.size == 1 ? 1 : 0));
  const std::uint64_t nearest =
      std::ranges::partition_point(patterns,
                                   [&](std::uint64_t bits) {
                                     const double halfway = (format.magnitude(bits) + format.magnitude(bits + 1)) / 2;
                                     return wanted > halfway || (wanted == halfway && bits % 2 == 1);
                                   }) -
      patterns.begin();
  return nearest | (std::signbit(number) ? format.sign : 0);
}

}  // namespace warpsight::expr
