#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace warpsight {

struct ElementType {
  enum class Kind : std::uint8_t { kOther, kSigned, kUnsigned, kFloat };

  std::string_view name;  // As PyTorch spells it.
  std::uint32_t size = 0;
  Kind kind = Kind::kOther;
  std::uint32_t fraction_bits = 0;

  bool is_integer() const { return kind == Kind::kSigned || kind == Kind::kUnsigned; }

  // Of a float that is neither a NaN nor infinite. Higher bits are ignored.
  double finite_value(std::uint64_t bits) const;
};

// Both give null for a type that we do not know. The number is a c10::ScalarType.
const ElementType* element_type_numbered(std::size_t number);
const ElementType* element_type_named(std::string_view name);

// One number for each dimension.
using TensorIndex = std::vector<std::uint64_t>;

// What a tensor's memory held when the GPU stopped. An integer tensor has the first four, and a floating one the rest.
struct TensorValues {
  std::optional<std::int64_t> smallest;
  std::optional<TensorIndex> smallest_at;
  std::optional<std::int64_t> largest;
  std::optional<TensorIndex> largest_at;
  std::optional<std::uint64_t> nans;
  std::optional<std::uint64_t> infinities;
  std::optional<TensorIndex> first_not_finite_at;
  // Only from the scan of `--check nan`: the finite range, and how many elements were never written.
  std::optional<double> minimum;
  std::optional<double> maximum;
  std::optional<std::uint64_t> unwritten;

  bool operator==(const TensorValues&) const = default;
};

// A tensor as it was made. Views of it have no form of their own here.
struct TensorForm {
  std::string type;  // Empty if unknown.
  std::optional<TensorIndex> shape;
  TensorIndex strides;  // In elements.

  // How far its elements reach. Null unless its type and shape are known.
  std::optional<std::uint64_t> extent() const;

  // Of the element that lies so many from the first. Null if none does.
  std::optional<TensorIndex> index_at(std::uint64_t offset) const;
};

// Null unless it has a known type of integer or float, and `bytes` are its whole extent.
std::optional<TensorValues> summarise_values(const TensorForm& form, ByteView bytes);

}  // namespace warpsight
