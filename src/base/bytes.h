#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace warpsight {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

// Bytes together with whatever keeps them alive.
struct SharedBytes {
  ByteView view;
  std::shared_ptr<const void> owner;

  static SharedBytes own(Bytes bytes) {
    auto kept = std::make_shared<const Bytes>(std::move(bytes));
    return {*kept, kept};
  }
};

template <typename T>
  requires std::is_trivially_copyable_v<T>
ByteView bytes_of(const T& value) {
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

template <typename Range>
ByteView bytes_in(const Range& range) {
  return {reinterpret_cast<const std::uint8_t*>(range.data()), range.size() * sizeof(*range.data())};
}

inline std::string_view as_text(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

inline void append(Bytes& to, ByteView more) { to.insert(to.end(), more.begin(), more.end()); }

}  // namespace warpsight
