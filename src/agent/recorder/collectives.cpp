#include "agent/recorder/collectives.h"

#include <bit>
#include <mutex>
#include <utility>

#include "agent/recorder/graphs.h"
#include "agent/recorder/streams.h"
#include "agent/support/handle_map.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::Collective;
using protocol::CollectiveKind;
using protocol::CollectiveRecord;

// As many as a stream's queue holds, so that the call in which the GPU waits is among them.
constexpr std::size_t kCallsKept = 1024;
constexpr std::uint64_t kNotQueued = ~std::uint64_t{0};

struct Communicator {
  protocol::CommunicatorRecord record;  // Its number is 0 in a free place.
  Address handle;
  Address result;  // Until the handle is known.
  std::uint64_t splits;
  std::uint64_t call_count;
  std::uint64_t calls_in_open_group;

  bool is_alive() const { return handle != 0 || result != 0; }
};

struct CapturedCall {
  Collective call;
  std::uint32_t graph;
  std::uint32_t communicator;
};
struct CapturedRange {
  std::uint32_t first;
  std::uint32_t end;
};

struct Group {
  int depth;
  bool has_call;
  std::uint64_t communicators;  // A bit for each that has calls in it.
};

constinit SpinLock lock;
constinit std::array<Communicator, 64> communicators{};
constinit std::array<std::array<CollectiveRecord, kCallsKept>, communicators.size()> calls{};
constinit HandleMap<protocol::PeerRecord, 16384> peers;
constinit std::array<CapturedCall, 32768> captured{};
constinit std::atomic<std::uint32_t> captured_count = 0;
constinit HandleMap<CapturedRange, 4096> graph_ranges;
constinit std::uint32_t communicator_count = 0;
constinit std::uint64_t call_count = 0;
constinit protocol::NcclPlace largest{};
constinit bool has_several_ranks = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local Group group{};
[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint64_t serial_after_nccl = 0;

std::size_t index_of(const Communicator& communicator) { return &communicator - communicators.data(); }

template <typename Test>
Communicator* find_if(Test test) {
  auto* found = std::ranges::find_if(communicators, test);
  return found != communicators.end() ? found : nullptr;
}

// The program's variable may be gone by now, so it is read with care.
[[gnu::cold, gnu::noinline]] Communicator* find_by_result(Address handle) {
  if (find_if([](const Communicator& one) { return one.result != 0; }) == nullptr) return nullptr;
  const MovingMemory memory;
  Communicator* found =
      find_if([&](const Communicator& one) { return one.result != 0 && load(memory, one.result) == handle; });
  if (found == nullptr) return nullptr;
  found->handle = handle;
  found->result = 0;
  return found;
}

Communicator* find(Address handle) {
  if (handle == 0) return nullptr;
  Communicator* known = find_if([handle](const Communicator& one) { return one.handle == handle; });
  return known != nullptr ? known : find_by_result(handle);
}

void count_transfer(Communicator& communicator, const Collective& call) {
  const std::uint64_t key = std::uint64_t{communicator.record.number} << 32 | static_cast<std::uint32_t>(call.peer);
  if (peers.find(key) == nullptr && !peers.set(key, {communicator.record.number, call.peer, 0, 0})) {
    communicator.record.has_lost_count = 1;
    return;
  }
  protocol::PeerRecord& peer = *peers.find(key);
  (call.kind == CollectiveKind::kSend ? peer.sends : peer.receives)++;
}

void add(Communicator& communicator, const Collective& call, Address stream, std::uint64_t serial) {
  if (call.kind == CollectiveKind::kSend || call.kind == CollectiveKind::kReceive) {
    count_transfer(communicator, call);
  } else {
    communicator.record.collectives++;
  }
  calls[index_of(communicator)][communicator.call_count++ % kCallsKept] = {
      call, communicator.record.number, ++call_count, stream, serial, coarse_now()};
}

void capture(Communicator& communicator, const Collective& call, std::uint32_t graph) {
  const CapturedRange* known = graph_ranges.find(graph);
  const std::uint32_t place = captured_count;
  if (place == captured.size() || !graph_ranges.set(graph, {known != nullptr ? known->first : place, place + 1})) {
    communicator.record.has_lost_count = 1;
    return;
  }
  captured[captured_count++] = {call, graph, communicator.record.number};
}

}  // namespace

void note_joining(protocol::NcclPlace place) {
  const std::scoped_lock guard(lock);
  has_several_ranks |= place.id == largest.id && place.rank != largest.rank;
  if (place.size > largest.size) largest = place;
}

protocol::NcclPlace nccl_place() {
  const std::scoped_lock guard(lock);
  return has_several_ranks ? protocol::NcclPlace{} : largest;
}

void record_communicator(Address result, protocol::NcclPlace place) {
  const Address handle = load(OwnMemory(), result);
  const std::scoped_lock guard(lock);
  for (Communicator& other : communicators) {
    if (other.handle == handle) other.handle = 0;
    if (other.result == result) other.result = 0;
  }
  Communicator& oldest = *std::ranges::min_element(
      communicators, {}, [](const Communicator& one) { return std::pair(one.is_alive(), one.record.number); });
  if (oldest.is_alive() || place.id == 0) return;
  if (const std::uint32_t number = oldest.record.number; number != 0)
    peers.erase_if([number](const protocol::PeerRecord& peer) { return peer.communicator == number; });
  oldest = {{place.id, 0, ++communicator_count, place.rank, place.size, 0}, handle, handle == 0 ? result : 0, 0, 0, 0};
}

std::uint64_t id_of_split(Address parent, int colour) {
  const std::scoped_lock guard(lock);
  Communicator* known = find(parent);
  if (known == nullptr) return 0;
  return protocol::mixed(protocol::mixed(known->record.id, ++known->splits), static_cast<std::uint32_t>(colour));
}

void record_end_of_communicator(Address handle) {
  const std::scoped_lock guard(lock);
  if (Communicator* known = find(handle)) known->handle = 0;
}

void record_collective(Address handle, Collective call, Address stream, AskPlace ask_place) {
  stream = std::max(stream, kLegacyStream);
  const Address graph_handle = capturing_graph(stream);
  const std::uint32_t graph = graph_handle != 0 ? number_of_graph(graph_handle) : 0;
  std::unique_lock guard(lock);
  Communicator* communicator = find(handle);
  if (communicator != nullptr && communicator->record.size == 0) [[unlikely]] {
    protocol::NcclPlace place{};
    lock.unlock();
    ask_place(handle, place);
    lock.lock();
    communicator->record.rank = place.rank;
    communicator->record.size = place.size;
  }
  if (communicator == nullptr || communicator->record.size < 2) return;
  const bool is_grouped = group.depth > 0;
  call.joins_group = is_grouped && std::exchange(group.has_call, true) ? 1 : 0;
  if (graph_handle != 0) return capture(*communicator, call, graph);
  add(*communicator, call, stream, is_grouped ? kNotQueued : latest_serial());
  if (is_grouped) {
    communicator->calls_in_open_group++;
    group.communicators |= std::uint64_t{1} << index_of(*communicator);
  }
  guard.unlock();
  // A report can then tell that only NCCL's kernel is left, and need not attach. A run of collectives needs one marker.
  if (latest_serial() != serial_after_nccl) mark_work_so_far(stream);
}

void note_nccl_returned() { serial_after_nccl = latest_serial(); }

void record_group_start() { group.depth++; }

// NCCL queues a group's work only now.
void record_group_end() {
  if (group.depth == 0) return;
  if (--group.depth > 0) return;
  const std::scoped_lock guard(lock);
  for (std::uint64_t left = std::exchange(group, {}).communicators; left != 0; left &= left - 1) {
    Communicator& communicator = communicators[std::countr_zero(left)];
    const std::uint64_t count = std::min(std::exchange(communicator.calls_in_open_group, 0), kCallsKept);
    for (std::uint64_t at = communicator.call_count - count; at < communicator.call_count; at++)
      calls[index_of(communicator)][at % kCallsKept].serial = latest_serial();
  }
}

void record_replay(std::uint32_t graph, Address stream) {
  if (captured_count.load(std::memory_order_relaxed) == 0) return;
  const std::scoped_lock guard(lock);
  const CapturedRange* range = graph_ranges.find(graph);
  if (range == nullptr) return;
  for (const CapturedCall& one : std::span(captured).subspan(range->first, range->end - range->first)) {
    Communicator* owner = find_if([&one](const Communicator& some) { return some.record.number == one.communicator; });
    if (one.graph == graph && owner != nullptr) add(*owner, one.call, stream, latest_serial());
  }
}

bool has_communicator() {
  const std::scoped_lock guard(lock);
  return find_if([](const Communicator& one) { return one.is_alive() && one.record.size > 1; }) != nullptr;
}

void write_collectives(RecordFile& file) {
  const std::scoped_lock guard(lock);
  for (const Communicator& communicator : communicators) {
    if (communicator.record.size < 2) continue;
    file.add(communicator.record);
    const std::uint64_t end = communicator.call_count;
    for (std::uint64_t at = end - std::min(end, kCallsKept); at < end; at++)
      file.add(calls[index_of(communicator)][at % kCallsKept]);
  }
  peers.for_each([&file](const protocol::PeerRecord& peer) { file.add(peer); });
}

}  // namespace warpsight::agent
