#pragma once

#include <optional>
#include <tuple>

#include "base/byte_reader.h"
#include "core/model/control.h"

// How values travel between an engine and its clients. Both are the same build, so plain structs go as they are.
namespace warpsight::wire {

template <typename T, typename Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

auto fields(Is<Device> auto& v) {
  return std::tie(v.id, v.name, v.chip, v.arch, v.shape, v.grids, v.warps, v.sm_exceptions, v.has_watchdog,
                  v.can_be_preempted);
}
auto fields(Is<LaneRegisters> auto& v) { return std::tie(v.general, v.predicates); }
auto fields(Is<WarpRegisters> auto& v) { return std::tie(v.lanes, v.uniform); }
auto fields(Is<MemoryRegion> auto& v) { return std::tie(v.base, v.bytes); }
auto fields(Is<TargetEvent> auto& v) { return std::tie(v.kind, v.text); }
auto fields(Is<ProcessFacts> auto& v) { return std::tie(v.pid, v.host, v.command, v.fault_pages); }

template <typename T>
concept List = requires(T list) { list.data(); } && !std::same_as<T, RegisterColumn>;

template <typename T>
concept Optional = requires(T value) { value.has_value(); };

template <typename T>
void put(Bytes& out, const T& value) {
  if constexpr (List<T>) {
    put(out, std::uint64_t{value.size()});
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      append(out, bytes_in(value));
    } else {
      for (const auto& item : value) put(out, item);
    }
  } else if constexpr (Optional<T>) {
    put(out, std::uint8_t{value.has_value()});
    if (value) put(out, *value);
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    append(out, bytes_of(value));
  } else {
    std::apply([&out](const auto&... field) { (put(out, field), ...); }, fields(value));
  }
}

template <typename T>
T get(ByteReader& in) {
  T value{};
  if constexpr (List<T>) {
    using Item = T::value_type;
    const auto count = in.read<std::uint64_t>();
    if (count > in.remaining()) in.damaged("a list is longer than its message");
    if constexpr (std::is_trivially_copyable_v<Item>) {
      const ByteView items = in.take(count * sizeof(Item));
      value.resize(count);
      std::ranges::copy(items, reinterpret_cast<std::uint8_t*>(value.data()));
    } else {
      while (value.size() < count) value.push_back(get<Item>(in));
    }
  } else if constexpr (Optional<T>) {
    if (in.read<std::uint8_t>() != 0) value = get<typename T::value_type>(in);
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    value = in.read<T>();
  } else {
    std::apply([&in]<typename... Field>(Field&... field) { ((field = get<Field>(in)), ...); }, fields(value));
  }
  return value;
}

// Calls `function` with its arguments as `in` has them.
template <typename Result, typename Object, typename... Arguments>
Result apply(ByteReader& in, Object& object, Result (Object::*function)(Arguments...)) {
  std::tuple<std::remove_cvref_t<Arguments>...> values{get<std::remove_cvref_t<Arguments>>(in)...};
  return std::apply([&](auto&... value) { return (object.*function)(value...); }, values);
}

template <typename... Values>
Bytes pack(const Values&... values) {
  Bytes out;
  (put(out, values), ...);
  return out;
}

}  // namespace warpsight::wire
