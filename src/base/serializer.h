#pragma once

#include <optional>
#include <ranges>
#include <tuple>

#include "base/byte_reader.h"
#include "base/named_enum.h"

namespace warpsight {

// For a `fields` function that serves both reading and writing: `auto fields(Is<Point> auto& v)`.
template <typename T, typename Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

// Turns values into bytes and back.
//
// - A struct for which `fields` gives a tuple of references goes field by field. Any other must be plain, and goes as
//   its bytes.
// - A list is its length, as a `Length`, and then its items. An optional is a flag, and then its value if it has one.
// - A named enum goes as its name.
template <typename Length>
class Serializer {
 public:
  template <typename T>
  static void put(Bytes& out, const T& value) {
    if constexpr (kIsPlain<T>) {
      append(out, bytes_of(value));
    } else if constexpr (NamedEnum<T>) {
      put(out, std::string(name_of(value)));
    } else if constexpr (kIsOptional<T>) {
      put(out, value.has_value());
      if (value) put(out, *value);
    } else if constexpr (kHasFields<T>) {
      std::apply([&out](const auto&... field) { (put(out, field), ...); }, fields(value));
    } else {
      put(out, static_cast<Length>(value.size()));
      if constexpr (kIsPlain<typename T::value_type>) {
        append(out, bytes_in(value));
      } else {
        for (const auto& item : value) put(out, item);
      }
    }
  }

  template <typename T>
  static T get(ByteReader& in) {
    T value{};
    if constexpr (std::same_as<T, bool>) {
      value = in.read<std::uint8_t>() != 0;
    } else if constexpr (kIsPlain<T>) {
      value = in.read<T>();
    } else if constexpr (NamedEnum<T>) {
      const std::optional<T> named = enum_named<T>(get<std::string>(in));
      if (!named) in.damaged("a word is not one of those that may stand there");
      value = *named;
    } else if constexpr (kIsOptional<T>) {
      if (get<bool>(in)) value = get<typename T::value_type>(in);
    } else if constexpr (kHasFields<T>) {
      std::apply([&in]<typename... Field>(Field&... field) { ((field = get<Field>(in)), ...); }, fields(value));
    } else {
      get_list(in, value);
    }
    return value;
  }

 private:
  template <typename T>
  static constexpr bool kHasFields = requires(T value) { fields(value); };
  template <typename T>
  static constexpr bool kIsOptional = requires(T value) { value.has_value(); };
  template <typename T>
  static constexpr bool kIsPlain =
      std::is_trivially_copyable_v<T> && !kHasFields<T> && !kIsOptional<T> && !std::ranges::view<T> && !NamedEnum<T>;

  template <typename List>
  static void get_list(ByteReader& in, List& list) {
    using Item = List::value_type;
    const auto count = static_cast<std::uint64_t>(in.read<Length>());
    if (count > in.remaining()) in.damaged("a list is longer than the data");
    if constexpr (kIsPlain<Item>) {
      const ByteView items = in.take(count * sizeof(Item));
      list.resize(count);
      std::ranges::copy(items, reinterpret_cast<std::uint8_t*>(list.data()));
    } else {
      while (list.size() < count) list.push_back(get<Item>(in));
    }
  }
};

}  // namespace warpsight
