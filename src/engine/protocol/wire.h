#pragma once

#include "base/serializer.h"
#include "core/model/control.h"

// How values travel between an engine and its clients. Both are the same build, so plain structs go as they are.
namespace warpsight {

auto fields(Is<Device> auto& v) {
  return std::tie(v.id, v.name, v.chip, v.arch, v.shape, v.grids, v.warps, v.sm_exceptions, v.has_watchdog,
                  v.can_be_preempted);
}
auto fields(Is<LaneRegisters> auto& v) { return std::tie(v.general, v.predicates); }
auto fields(Is<WarpRegisters> auto& v) { return std::tie(v.lanes, v.uniform); }
auto fields(Is<MemoryRegion> auto& v) { return std::tie(v.base, v.bytes); }
auto fields(Is<TargetEvent> auto& v) { return std::tie(v.kind, v.text); }
auto fields(Is<ProcessFacts> auto& v) { return std::tie(v.pid, v.host, v.command, v.fault_pages); }

}  // namespace warpsight

namespace warpsight::wire {

using Format = Serializer<std::uint64_t>;

template <typename T>
T get(ByteReader& in) {
  return Format::get<T>(in);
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
  (Format::put(out, values), ...);
  return out;
}

}  // namespace warpsight::wire
