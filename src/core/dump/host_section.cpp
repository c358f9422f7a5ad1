#include "core/dump/host_section.h"

#include <tuple>

#include "base/byte_reader.h"
#include "base/failure.h"

namespace warpsight {
namespace {

constexpr std::uint32_t kVersion = 1;

template <typename T, typename Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

// The order of these is the file's.
auto fields(Is<Dim3> auto& v) { return std::tie(v.x, v.y, v.z); }
auto fields(Is<HostFrame> auto& v) {
  return std::tie(v.language, v.function, v.file, v.line, v.module, v.offset, v.inlined, v.library);
}
auto fields(Is<HostState::Thread> auto& v) {
  return std::tie(v.id, v.name, v.state, v.call, v.call_milliseconds, v.is_inferred, v.stack);
}
auto fields(Is<HostState::Stream> auto& v) {
  return std::tie(v.number, v.handle, v.device, v.thread, v.launches, v.finished_serial, v.unfinished_serial);
}
auto fields(Is<HostState::KernelCall> auto& v) {
  return std::tie(v.name, v.stack, v.grid_dim, v.block_dim, v.shared_bytes, v.argument_digest, v.thread);
}
auto fields(Is<HostState::Launch> auto& v) { return std::tie(v.call, v.serial, v.age_milliseconds, v.stream, v.graph); }
auto fields(Is<HostState::Graph> auto& v) {
  return std::tie(v.number, v.handle, v.stack, v.launches, v.kernel_count, v.kernels);
}
auto fields(Is<HostState::Allocation> auto& v) { return std::tie(v.address, v.size, v.kind, v.stack, v.freeing_stack); }
auto fields(Is<HostState> auto& v) {
  return std::tie(v.recording, v.has_unknown_python, v.launch_count, v.forgotten_launches, v.synchronised_serial,
                  v.unlisted_allocations, v.frames, v.stacks, v.kernel_names, v.threads, v.streams, v.launches,
                  v.graphs, v.allocations);
}

template <typename T>
void put(Bytes& out, const T& value) {
  if constexpr (std::is_integral_v<T>) {
    append(out, bytes_of(value));
  } else if constexpr (requires { value.has_value(); }) {
    put(out, value.has_value());
    if (value) put(out, *value);
  } else if constexpr (requires { value.size(); }) {
    put(out, static_cast<std::uint32_t>(value.size()));
    for (const auto& item : value) put(out, item);
  } else {
    std::apply([&out](const auto&... field) { (put(out, field), ...); }, fields(value));
  }
}

template <typename T>
void get(ByteReader& in, T& value) {
  if constexpr (std::same_as<T, bool>) {
    value = in.read<std::uint8_t>() != 0;
  } else if constexpr (std::is_integral_v<T>) {
    value = in.read<T>();
  } else if constexpr (std::same_as<T, std::string>) {
    value = as_text(in.take(in.read<std::uint32_t>()));
  } else if constexpr (requires { value.has_value(); }) {
    if (in.read<std::uint8_t>() != 0) get(in, value.emplace());
  } else if constexpr (requires { value.size(); }) {
    value.clear();
    for (auto left = in.read<std::uint32_t>(); left > 0; left--) get(in, value.emplace_back());
  } else {
    std::apply([&in](auto&... field) { (get(in, field), ...); }, fields(value));
  }
}

}  // namespace

Bytes encode_host(const HostState& host) {
  Bytes out;
  put(out, kVersion);
  put(out, host);
  return out;
}

HostState decode_host_section(ByteView section, const std::string& name) {
  constexpr std::size_t kDeepestStack = 4096;
  ByteReader reader(section, name);
  if (reader.read<std::uint32_t>() > kVersion) fail("{} keeps them in a later form: update warpsight", name);
  HostState host;
  get(reader, host);
  for (const auto& stack : host.stacks) {
    if (stack.size() > kDeepestStack) reader.damaged("a host stack is too deep");
  }
  return host;
}

}  // namespace warpsight
