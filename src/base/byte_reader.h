#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/bytes.h"

namespace warpsight {

// The one way to read untrusted little-endian data. Every overrun is a Failure that gives the place.
class ByteReader {
 public:
  // `name` must outlive the reader.
  ByteReader(ByteView bytes, std::string_view name) : bytes_(bytes), name_(name) {}

  std::uint64_t offset() const { return offset_; }
  std::uint64_t remaining() const { return bytes_.size() - offset_; }
  bool at_end() const { return remaining() == 0; }

  ByteReader& seek(std::uint64_t offset) {
    if (offset > bytes_.size()) damaged("an offset points past the end");
    offset_ = offset;
    return *this;
  }

  ByteView take(std::uint64_t size) {
    if (size > remaining()) damaged("the data ends too soon");
    offset_ += size;
    return bytes_.subspan(offset_ - size, size);
  }

  template <typename T>
  T read() {
    return read_versioned<T>(sizeof(T));
  }

  // Reads a record that its writer made `size` bytes long. Fields that the writer did not know are zero.
  template <typename T>
  T read_versioned(std::uint64_t size) {
    T value{};
    const ByteView source = take(size);
    if (size > 0) std::memcpy(static_cast<void*>(&value), source.data(), std::min<std::uint64_t>(size, sizeof(T)));
    return value;
  }

  std::uint64_t uleb();
  std::int64_t sleb();
  std::string_view c_string();

  [[noreturn]] void damaged(std::string_view problem) const;

 private:
  std::uint64_t leb(bool is_signed);

  ByteView bytes_;
  std::string_view name_;
  std::uint64_t offset_ = 0;
};

inline std::string_view string_at(ByteView table, std::uint64_t offset, std::string_view table_name) {
  return ByteReader(table, table_name).seek(offset).c_string();
}

}  // namespace warpsight
