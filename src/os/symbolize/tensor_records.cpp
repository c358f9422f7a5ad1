#include "os/symbolize/tensor_records.h"

#include <numeric>
#include <ranges>

#include "base/byte_reader.h"

namespace warpsight {

TensorForm form_of(const protocol::TensorShape& shape) {
  using protocol::TensorLayout;
  const ElementType* type = element_type_numbered(shape.type - std::size_t{1});
  if (type == nullptr) return {};
  if (shape.layout >= TensorLayout::kTooLong) return {std::string(type->name), {}, {}};
  ByteReader reader(shape.numbers, "a tensor's shape");
  TensorIndex sizes(shape.rank);
  TensorIndex strides(shape.rank);
  std::ranges::generate(sizes, [&reader] { return reader.uleb(); });
  if (shape.layout == TensorLayout::kStrided) {
    std::ranges::generate(strides, [&reader] { return reader.uleb(); });
    return {std::string(type->name), sizes, strides};
  }
  std::vector<std::size_t> outer_to_inner(shape.rank);
  std::iota(outer_to_inner.begin(), outer_to_inner.end(), 0);
  if (shape.layout != TensorLayout::kContiguous && shape.rank > 2)
    std::rotate(outer_to_inner.begin() + 1, outer_to_inner.begin() + 2, outer_to_inner.end());
  for (std::uint64_t stride = 1; const std::size_t axis : std::views::reverse(outer_to_inner))
    strides[axis] = std::exchange(stride, stride * sizes[axis]);
  return {std::string(type->name), sizes, strides};
}

TensorValues values_of(const protocol::Tally& tally, const TensorForm& form, std::uint64_t address) {
  using protocol::Tally;
  TensorValues values{.nans = tally.counts[Tally::kFlaws], .infinities = tally.infinities()};
  values.unwritten = tally.counts[Tally::kUnwritten];
  const ElementType* type = element_type_named(form.type);
  if (type == nullptr || type->kind != ElementType::Kind::kFloat) return values;
  if (const std::uint64_t first = tally.peaks[values.nans > 0 ? Tally::kFirstFlaw : Tally::kFirstInfinity]; first != 0)
    values.first_not_finite_at = form.index_at((~first - address) / type->size);
  if (tally.peaks[Tally::kHighest] == 0) return values;
  const std::uint64_t sign = std::uint64_t{1} << ((8 * type->size) - 1);
  const auto number_of = [&](std::uint64_t key) { return type->finite_value((key & sign) != 0 ? key ^ sign : ~key); };
  values.minimum = number_of(~tally.peaks[Tally::kLowest]);
  values.maximum = number_of(tally.peaks[Tally::kHighest]);
  return values;
}

}  // namespace warpsight
