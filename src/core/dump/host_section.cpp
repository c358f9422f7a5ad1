#include "core/dump/host_section.h"

#include "base/failure.h"
#include "base/serializer.h"

namespace warpsight {

// Snapshots hold the fields in this order, so it must never change.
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

namespace {

constexpr std::uint32_t kVersion = 1;
using StoredFormat = Serializer<std::uint32_t>;

}  // namespace

Bytes encode_host(const HostState& host) {
  Bytes out;
  StoredFormat::put(out, kVersion);
  StoredFormat::put(out, host);
  return out;
}

HostState decode_host_section(ByteView section, const std::string& name) {
  constexpr std::size_t kDeepestStack = 4096;
  ByteReader reader(section, name);
  if (reader.read<std::uint32_t>() > kVersion) fail("{} keeps them in a later form: update warpsight", name);
  auto host = StoredFormat::get<HostState>(reader);
  for (const auto& stack : host.stacks) {
    if (stack.size() > kDeepestStack) reader.damaged("a host stack is too deep");
  }
  return host;
}

}  // namespace warpsight
