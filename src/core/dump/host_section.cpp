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

auto fields(Is<TensorValues> auto& v) {
  return std::tie(v.smallest, v.smallest_at, v.largest, v.largest_at, v.nans, v.infinities, v.first_not_finite_at);
}
auto fields(Is<HostState::Tensor> auto& v) {
  return std::tie(v.address, v.size, v.form.type, v.form.shape, v.form.strides, v.stream_handle, v.born, v.stack,
                  v.freed, v.freeing_stack, v.values);
}
auto fields(Is<HostState::StreamWait> auto& v) { return std::tie(v.handle, v.serial); }
auto fields(Is<HostState::NodeChange> auto& v) { return std::tie(v.call, v.graph); }
auto fields(Is<HostState::CompiledSource> auto& v) { return std::tie(v.name, v.text); }

auto fields(Is<PeerCounts> auto& v) { return std::tie(v.peer, v.sends, v.receives); }
auto fields(Is<RecordedCommunicator::Call> auto& v) {
  return std::tie(v.what.kind, v.what.count, v.what.type, v.what.operation, v.what.peer, v.order, v.stream, v.stack,
                  v.time, v.joins_group, v.is_known_finished);
}
auto fields(Is<RecordedCommunicator> auto& v) {
  return std::tie(v.id, v.rank, v.size, v.collectives, v.has_lost_count, v.peers, v.calls);
}

namespace {

constexpr std::uint32_t kVersion = 1;
using StoredFormat = Serializer<std::uint32_t>;

// Each value of the details section, in its order.
void for_each_detail(Is<HostState> auto& host, auto visit) {
  const auto visit_all = [&visit](auto&... values) { (visit(values), ...); };
  for (auto& frame : host.frames) visit(frame.file_size);
  for (auto& stream : host.streams) visit(stream.is_blocking);
  for (auto& launch : host.launches) visit_all(launch.pointers, launch.call.autograd_node, launch.call.forward_stack);
  for (auto& graph : host.graphs) {
    for (auto& call : graph.kernels) visit_all(call.autograd_node, call.forward_stack);
  }
  for (auto& block : host.allocations) visit(block.born);
  visit_all(host.unlisted_tensors, host.tensors, host.waits, host.node_changes, host.compiled_sources);
}

ByteReader after_version(ByteView section, const std::string& name) {
  ByteReader reader(section, name);
  if (reader.read<std::uint32_t>() > kVersion) fail("{} keeps them in a later form: update warpsight", name);
  return reader;
}

}  // namespace

std::vector<HostSection> encode_host_sections(const HostState& host) {
  std::vector<HostSection> sections;
  const auto put = [&sections](const auto& value) { StoredFormat::put(sections.back().content, value); };
  const auto begin = [&](const char* name, std::uint32_t type) {
    sections.push_back({name, type, {}});
    put(kVersion);
  };
  begin(".warpsight.host", kHostSectionType);
  put(host);
  begin(".warpsight.details", kHostDetailsSectionType);
  for_each_detail(host, put);
  if (host.communicators.empty()) return sections;
  begin(".warpsight.collectives", kCollectivesSectionType);
  put(host.time);
  put(host.communicators);
  return sections;
}

std::optional<HostState> decode_host_sections(const FindSection& find, const std::string& name) {
  constexpr std::size_t kDeepestStack = 4096;
  const std::optional<ByteView> first = find(kHostSectionType);
  if (!first) return std::nullopt;
  ByteReader reader = after_version(*first, name);
  const auto get = [&reader]<typename T>(T& value) { value = StoredFormat::get<T>(reader); };
  HostState host;
  get(host);
  for (const auto& stack : host.stacks) {
    if (stack.size() > kDeepestStack) reader.damaged("a host stack is too deep");
  }
  if (const std::optional<ByteView> details = find(kHostDetailsSectionType)) {
    reader = after_version(*details, name);
    for_each_detail(host, get);
  }
  if (const std::optional<ByteView> collectives = find(kCollectivesSectionType)) {
    reader = after_version(*collectives, name);
    get(host.time);
    get(host.communicators);
  }
  return host;
}

}  // namespace warpsight
