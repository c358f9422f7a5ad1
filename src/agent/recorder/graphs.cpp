#include "agent/recorder/graphs.h"

#include <mutex>

#include "agent/frameworks/autograd.h"
#include "agent/intercept/driver_call.h"
#include "agent/recorder/streams.h"
#include "agent/support/handle_map.h"
#include "agent/support/ring.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

struct Graph {
  std::uint32_t number;
  std::uint32_t kernel_count;
};

constinit DriverFunction<Address, int*, std::uint64_t*, Address*, void*, void*> get_capture(
    "cuStreamGetCaptureInfo_v2");
constinit std::atomic<int> captures = 0;
constinit SpinLock capture_lock;

constinit SpinLock lock;
constinit HandleMap<Graph, 4096> graphs;
constinit HandleMap<protocol::GraphRecord, 4096> executables;
constinit Ring<protocol::GraphNodeRecord, 32768> nodes;
// Apart from the nodes, which a program that changes its graph at every step would otherwise push out.
constinit Ring<protocol::NodeChangeRecord, 1024> changes;
constinit std::uint32_t graph_count = 0;

Graph graph_of(Address handle) {
  const Graph* known = graphs.find(handle);
  return known != nullptr ? *known : Graph{++graph_count, 0};
}

// Returns how many kernels the child has.
std::uint32_t copy_nodes(Address child, std::uint32_t to) {
  const Graph* known = graphs.find(child);
  if (known == nullptr) return 0;
  nodes.for_each([&](const protocol::GraphNodeRecord& node) {
    if (node.graph == known->number) nodes.add({node.call, to, node.node});
  });
  return known->kernel_count;
}

}  // namespace

void find_graph_functions() { get_capture.find(); }

void note_capture_begun() {
  const std::scoped_lock guard(capture_lock);
  captures++;
}

void note_capture_ended() { captures--; }

bool while_not_capturing(void (*query)(void*), void* argument) {
  const std::scoped_lock guard(capture_lock);
  if (captures != 0) return false;
  query(argument);
  return true;
}

bool is_any_capture_open() { return captures != 0; }

Address capturing_graph(Address stream) {
  constexpr Address kUnknownGraph = 1;
  if (captures.load(std::memory_order_relaxed) == 0 || stream == kLegacyStream) return 0;
  int status = 0;
  Address graph = 0;
  const DriverResult result = get_capture(stream, &status, nullptr, &graph, nullptr, nullptr);
  if (result == kSuccess && status == 0) return 0;
  return graph != 0 ? graph
                    : kUnknownGraph;  // A capture that we cannot name still counts as one, so that no marker ruins it.
}

std::uint32_t number_of_graph(Address graph) {
  const std::scoped_lock guard(lock);
  const Graph known = graph_of(graph);
  return graphs.set(graph, known) ? known.number : 0;
}

[[gnu::noinline]] void record_graph_node(Address graph, const protocol::KernelCall& call) {
  const std::scoped_lock guard(lock);
  Graph known = graph_of(graph);
  known.kernel_count++;
  if (graphs.set(graph, known)) nodes.add({call, known.number, current_autograd_node});
}

void record_child_graph(Address graph, Address child) {
  const std::scoped_lock guard(lock);
  Graph known = graph_of(graph);
  known.kernel_count += copy_nodes(child, known.number);
  graphs.set(graph, known);
}

void record_child_of_executable(Address executable, Address child) {
  const std::scoped_lock guard(lock);
  if (protocol::GraphRecord* known = executables.find(executable))
    known->kernel_count += copy_nodes(child, known->number);
}

void record_node_change(Address executable, const protocol::KernelCall& call) {
  const std::scoped_lock guard(lock);
  const protocol::GraphRecord* known = executables.find(executable);
  changes.add({call, known != nullptr ? known->number : 0});
}

void record_graph_clone(Address clone, Address original) {
  const std::scoped_lock guard(lock);
  graphs.set(clone, graph_of(original));
}

void record_executable(Address executable, Address graph, protocol::RecordId stack) {
  const std::scoped_lock guard(lock);
  const Graph known = graph_of(graph);
  executables.set(executable, {executable, stack, 0, known.number, known.kernel_count});
}

void forget_graph(Address graph) {
  const std::scoped_lock guard(lock);
  graphs.erase(graph);
}

void forget_executable(Address executable) {
  const std::scoped_lock guard(lock);
  executables.erase(executable);
}

std::uint32_t count_graph_launch(Address executable) {
  const std::scoped_lock guard(lock);
  protocol::GraphRecord* known = executables.find(executable);
  if (known == nullptr) return 0;
  known->launches++;
  return known->number;
}

void write_graphs(RecordFile& file) {
  const std::scoped_lock guard(lock);
  const auto add = [&file](const auto& record) { file.add(record); };
  executables.for_each(add);
  nodes.for_each(add);
  changes.for_each(add);
}

}  // namespace warpsight::agent
