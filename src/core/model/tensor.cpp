#include "core/model/tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

namespace warpsight {
namespace {

using Kind = ElementType::Kind;

// Those without a name are quantised or packed.
constexpr std::array<ElementType, 30> kElementTypes{{
    {"uint8", 1, Kind::kUnsigned},
    {"int8", 1, Kind::kSigned},
    {"int16", 2, Kind::kSigned},
    {"int32", 4, Kind::kSigned},
    {"int64", 8, Kind::kSigned},
    {"float16", 2, Kind::kFloat, 10},
    {"float32", 4, Kind::kFloat, 23},
    {"float64", 8, Kind::kFloat, 52},
    {"complex32", 4},
    {"complex64", 8},
    {"complex128", 16},
    {"bool", 1},
    {},
    {},
    {},
    {"bfloat16", 2, Kind::kFloat, 7},
    {},
    {},
    {},
    {},
    {},
    {},
    {},
    {"float8_e5m2", 1, Kind::kFloat, 2},
    {"float8_e4m3fn", 1},
    {"float8_e5m2fnuz", 1},
    {"float8_e4m3fnuz", 1},
    {"uint16", 2, Kind::kUnsigned},
    {"uint32", 4, Kind::kUnsigned},
    {"uint64", 8},
}};

// Visits each element in the order of its indexes. A dimension of stride 0 has one element in memory.
template <typename Visit>
void for_each_element(const TensorIndex& shape, const TensorIndex& strides, Visit visit) {
  TensorIndex index(shape.size());
  for (std::uint64_t offset = 0;;) {
    visit(offset, index);
    std::size_t axis = shape.size();
    for (; axis > 0 && (strides[axis - 1] == 0 || index[axis - 1] + 1 == shape[axis - 1]); axis--) {
      offset -= index[axis - 1] * strides[axis - 1];
      index[axis - 1] = 0;
    }
    if (axis == 0) return;
    index[axis - 1]++;
    offset += strides[axis - 1];
  }
}

void note_integer(TensorValues& values, const ElementType& type, std::uint64_t bits, const TensorIndex& index) {
  const unsigned unused = type.kind == Kind::kSigned ? 64 - (8 * type.size) : 0;
  const std::int64_t value = static_cast<std::int64_t>(bits << unused) >> unused;
  if (!values.smallest || value < *values.smallest)
    std::tie(values.smallest, values.smallest_at) = std::tie(value, index);
  if (!values.largest || value > *values.largest) std::tie(values.largest, values.largest_at) = std::tie(value, index);
}

void note_float(TensorValues& values, const ElementType& type, std::uint64_t bits, const TensorIndex& index) {
  const std::uint64_t unsigned_part = (std::uint64_t{1} << ((8 * type.size) - 1)) - 1;
  const std::uint64_t infinity = unsigned_part >> type.fraction_bits << type.fraction_bits;
  if ((bits & unsigned_part) < infinity) return;
  std::optional<std::uint64_t>& count = (bits & unsigned_part) == infinity ? values.infinities : values.nans;
  count = count.value_or(0) + 1;
  if (!values.first_not_finite_at) values.first_not_finite_at = index;
}

}  // namespace

double ElementType::finite_value(std::uint64_t bits) const {
  const unsigned exponent_bits = (8 * size) - 1 - fraction_bits;
  const std::uint64_t one = std::uint64_t{1} << fraction_bits;
  const int exponent = static_cast<int>((bits >> fraction_bits) % (1U << exponent_bits));
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const double magnitude = std::ldexp(static_cast<double>((bits % one) + (exponent != 0 ? one : 0)),
                                      std::max(exponent, 1) - bias - static_cast<int>(fraction_bits));
  return (bits >> ((8 * size) - 1)) % 2 != 0 ? -magnitude : magnitude;
}

const ElementType* element_type_numbered(std::size_t number) {
  return number < kElementTypes.size() && kElementTypes[number].size != 0 ? &kElementTypes[number] : nullptr;
}

const ElementType* element_type_named(std::string_view name) {
  return element_type_numbered(std::ranges::find(kElementTypes, name, &ElementType::name) - kElementTypes.begin());
}

std::optional<std::uint64_t> TensorForm::extent() const {
  const ElementType* element = element_type_named(type);
  if (element == nullptr || !shape || shape->size() != strides.size()) return std::nullopt;
  if (std::ranges::count(*shape, 0) > 0) return 0;
  std::uint64_t bytes = element->size;
  for (std::size_t axis = 0; axis < strides.size(); axis++) {
    std::uint64_t step = 0;
    if (__builtin_mul_overflow((*shape)[axis] - 1, strides[axis], &step) ||
        __builtin_mul_overflow(step, element->size, &step) || __builtin_add_overflow(bytes, step, &bytes))
      return std::nullopt;
  }
  return bytes;
}

std::optional<TensorIndex> TensorForm::index_at(std::uint64_t offset) const {
  if (!shape || shape->size() != strides.size()) return std::nullopt;
  std::vector<std::size_t> outer_to_inner(strides.size());
  std::iota(outer_to_inner.begin(), outer_to_inner.end(), 0);
  std::ranges::stable_sort(outer_to_inner, std::greater(), [this](std::size_t axis) { return strides[axis]; });
  TensorIndex index(strides.size());
  for (const std::size_t axis : outer_to_inner) {
    if (strides[axis] == 0 || (*shape)[axis] == 0) continue;
    index[axis] = std::min(offset / strides[axis], (*shape)[axis] - 1);
    offset -= index[axis] * strides[axis];
  }
  return offset == 0 ? std::optional(index) : std::nullopt;
}

std::optional<TensorValues> summarise_values(const TensorForm& form, ByteView bytes) {
  const ElementType* type = element_type_named(form.type);
  if (type == nullptr || type->kind == Kind::kOther || !form.shape || bytes.empty() || form.extent() != bytes.size())
    return std::nullopt;
  // Elements that overlap could be far more than the bytes.
  double count = 1;
  for (std::size_t axis = 0; axis < form.strides.size(); axis++)
    count *= form.strides[axis] != 0 ? static_cast<double>((*form.shape)[axis]) : 1;
  if (count > static_cast<double>(bytes.size())) return std::nullopt;
  TensorValues values;
  if (!type->is_integer()) values.nans = values.infinities = 0;
  for_each_element(*form.shape, form.strides, [&](std::uint64_t offset, const TensorIndex& index) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[offset * type->size], type->size);
    (type->is_integer() ? note_integer : note_float)(values, *type, bits, index);
  });
  return values;
}

}  // namespace warpsight
