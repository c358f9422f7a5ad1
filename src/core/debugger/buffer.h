#pragma once

#include <functional>

#include "core/expr/value.h"
#include "core/model/tensor.h"

// An array or a tensor of numbers in the GPU's memory, which may be far too large to be a Value.
namespace warpsight {

struct Buffer {
  const Type* element = nullptr;
  Space space{};
  std::uint64_t address = 0;
  TensorIndex shape;
  TensorIndex strides;  // In elements. They leave no gaps.

  // These fail, saying what to write instead.
  static Buffer of_array(const expr::Value& array);
  static Buffer of_tensor(std::uint64_t address, const TensorForm& form);

  std::uint64_t count() const;
  // Of the element at that place in memory.
  TensorIndex index_at(std::uint64_t place) const;
};

// The driver cannot read the last page of a large block that ends within it. This is how many elements of a flat buffer
// lie there; 0 if it ends well, or fails for longer.
std::uint64_t unreadable_at_end(const Buffer& buffer, expr::Storage& storage);

// Gets the bytes that have been read so far. It may throw, to stop the reading.
using ReadProgress = std::function<void(std::uint64_t bytes)>;
// Gets the pieces in the order of memory.
void read_in_pieces(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress,
                    const std::function<void(ByteView)>& take);

struct BufferStatistics {
  struct Extreme {
    expr::Value value;
    std::uint64_t place = 0;
  };
  struct Tally {
    std::uint64_t count = 0;
    std::uint64_t first_place = 0;
  };

  // Of the finite elements; null if there are none.
  std::optional<Extreme> minimum;
  std::optional<Extreme> maximum;
  std::optional<double> mean;
  Tally nans;
  Tally infinities;
};
BufferStatistics statistics_of(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress);

struct BufferMatches {
  std::uint64_t count = 0;
  std::vector<std::uint64_t> first_places;
};
// `wanted` has the buffer's element type. A NaN finds every NaN.
BufferMatches find_in(const Buffer& buffer, const expr::Value& wanted, std::size_t most_places, expr::Storage& storage,
                      const ReadProgress& progress);

// NumPy's file format. Floats that NumPy lacks, such as bfloat16, become float32, which loses nothing.
void write_npy(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress,
               const std::function<void(ByteView)>& write);

}  // namespace warpsight
