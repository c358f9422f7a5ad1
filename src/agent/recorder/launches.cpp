#include "agent/recorder/launches.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "agent/frameworks/autograd.h"
#include "agent/recorder/collectives.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/pacing.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/streams.h"
#include "agent/stacks/stack_store.h"
#include "agent/support/ring.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::LaunchRecord;

constexpr std::size_t kRecordWords = sizeof(LaunchRecord) / sizeof(std::uint64_t);

// Written without a lock. A reader keeps a record only if its serial is the same before and after.
struct Slot {
  std::atomic<std::uint64_t> serial = 0;
  std::array<std::atomic<std::uint64_t>, kRecordWords> words{};

  void write(const LaunchRecord& record) {
    const auto source = std::bit_cast<std::array<std::uint64_t, kRecordWords>>(record);
    serial.store(0, std::memory_order_relaxed);
    for (std::size_t at = 0; at < kRecordWords; at++) words[at].store(source[at], std::memory_order_release);
    serial.store(record.serial, std::memory_order_release);
  }

  std::optional<LaunchRecord> read() const {
    const std::uint64_t before = serial;
    std::array<std::uint64_t, kRecordWords> copy{};
    std::ranges::copy(words, copy.begin());
    return before != 0 && serial == before ? std::optional(std::bit_cast<LaunchRecord>(copy)) : std::nullopt;
  }
};
constinit std::array<Slot, 2048> ring{};
constinit SpinLock waits_lock;
constinit Ring<protocol::StreamWaitRecord, 1024> waits;

// The record comes first, since a launch can block until its kernel has ended or faulted.
DriverResult queue_launch(const DriverCall& call, Address stream, std::uint32_t load, LaunchRecord record,
                          LaunchRecord* copy) {
  QueuedWork work(call, stream, load, true);
  Slot& slot = ring[work.launch_number() % ring.size()];
  if (is_recording()) {
    record.serial = work.serial();
    record.stream = work.stream_number();
    record.time = call.start();
    slot.write(record);
    if (copy != nullptr) *copy = record;
    prefetch_for_writing(ring[(work.launch_number() + 2) % ring.size()]);
  }
  const DriverResult result = call.forward();
  if (result != kSuccess && !is_lasting_error(result)) slot.serial.compare_exchange_strong(record.serial, 0);
  work.finish(result);
  return result;
}

}  // namespace

DriverResult launch_kernel(const DriverCall& call, Address stream, const KernelRequest& request, LaunchRecord* copy) {
  const DescribedKernel kernel = describe_kernel(call, request);
  const Address graph = capturing_graph(stream);
  if (graph == 0) {
    const std::uint32_t load = load_of_kernel(kernel.argument_bytes);
    const DriverResult result =
        queue_launch(call, stream, load, {kernel.call, 0, 0, 0, 0, 0, kernel.pointers, current_autograd_node}, copy);
    LaunchTally* tally = call.thread() != nullptr ? &call.thread()->tally : nullptr;
    if (result == kSuccess && load == kPlace && tally != nullptr && tally->allowed > 0)
      tally->remember(request.function);
    return result;
  }
  const DriverResult result = call.forward();
  if (result == kSuccess && is_recording()) record_graph_node(graph, kernel.call);
  return result;
}

DriverResult launch_graph(const DriverCall& call, Address stream, Address executable) {
  if (capturing_graph(stream) != 0) return call.forward();
  LaunchRecord record{};
  record.is_graph = 1;
  if (is_recording()) {
    record.graph = count_graph_launch(executable);
    record_replay(record.graph, stream);
    record.call.stack = store_stack(call);
    record.call.thread = call.thread_id();
    record.node = current_autograd_node;
  }
  return queue_launch(call, stream, kPlace, record, nullptr);
}

DriverResult queue_other_work(const DriverCall& call, Address stream) {
  if (capturing_graph(stream) != 0) return call.forward();
  QueuedWork work(call, stream, kPlace, false);
  const DriverResult result = call.forward();
  work.finish(result);
  return result;
}

void record_stream_wait(Address stream) {
  const std::scoped_lock guard(waits_lock);
  waits.add({stream, latest_serial()});
}

void write_launches(RecordFile& file, protocol::SummaryRecord& summary) {
  if (!is_recording()) return;
  for (const Slot& slot : ring) {
    if (const std::optional<LaunchRecord> record = slot.read()) file.add(*record);
  }
  const std::uint64_t count = workload().launches;
  summary.forgotten_launches = count - std::min(count, ring.size());
  const std::scoped_lock guard(waits_lock);
  if (waits.has_dropped()) file.add(protocol::StreamWaitRecord{0, waits.oldest().serial});
  waits.for_each([&file](const protocol::StreamWaitRecord& wait) { file.add(wait); });
}

}  // namespace warpsight::agent
