#include "agent/check/nan_scan.h"

#include <mutex>
#include <utility>

#include "agent/check/heap.h"
#include "agent/check/nan_verdicts.h"
#include "agent/frameworks/pytorch.h"
#include "agent/recorder/allocations.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/launches.h"
#include "agent/recorder/streams.h"
#include "agent/recorder/tensors.h"
#include "agent/support/range_index.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::CheckedMemory;
using protocol::FloatType;

// An optimizer's kernel takes about a hundred tensors.
constexpr std::size_t kMostScanned = 256;

struct Watched {
  CheckedMemory memory;  // A block has the type and size with which it was last scanned.
  std::uint64_t full_size;
  std::uint64_t ticket;     // Of its last scan, or 0.
  std::uint64_t epoch;      // In which that was.
  std::uint64_t new_until;  // The work for which it is still as it was painted.
  std::uint64_t launch;     // The last that was given it.
};

constinit SpinLock lock;
constinit RangeIndex<Watched, 32768> watched;
constinit std::uint64_t epoch = 0;
constinit std::uint64_t work_count = 0;  // Of launches, and of other work that may write anywhere.
constinit ScanCounts counts{};

// Under `lock`. They are too large for the stack of a program's thread.
constinit std::array<Watched*, kMostScanned> given{};
constinit std::array<Ticket, 2 * kMostScanned> tickets{};

FloatType type_of(const CheckedMemory& memory) { return static_cast<FloatType>(memory.record.shape.type); }

void watch(const CheckedMemory& memory, bool is_new) {
  const std::scoped_lock guard(lock);
  watched.erase(memory.record.address);
  watched.add(memory.record.address, memory.record.size,
              {memory, memory.record.size, 0, 0, is_new ? work_count + 1 : 0, 0});
}

// With a `stream` of 0, before it returns.
bool paint_as_unwritten(const protocol::TensorRecord& record, Address stream) {
  if (guarded_at(record.address) && (stream == 0 || record.size <= kWhollyPainted)) return true;
  const Instruments* instruments = is_any_capture_open() ? nullptr : instruments_of(current_context());
  if (instruments == nullptr) return false;
  const device::PaintedMemory whole{
      {{{record.address, record.address + record.size, protocol::Pattern::kNone, protocol::Pattern::kUnwritten}}}};
  launch_paint(*instruments, stream != 0 ? stream : instruments->stream, {&whole, 1});
  return stream != 0 || await_own_stream(*instruments) == kSuccess;
}

// Null unless it holds floats. PyTorch rounds its size up, and the rest may hold anything.
std::optional<CheckedMemory> floats_of(protocol::TensorRecord tensor) {
  const std::uint64_t size = elements_spanned(tensor.shape) * size_of(static_cast<FloatType>(tensor.shape.type));
  if (size == 0 || size > std::exchange(tensor.size, size)) return std::nullopt;
  return CheckedMemory{tensor, protocol::MemoryKind::kDevice, 1, -1};
}

CheckedMemory memory_of(const protocol::AllocationRecord& block) {
  return {{block.address, block.size, 0, block.born, block.stack}, block.kind, 0, -1};
}

bool is_plain_block(const protocol::AllocationRecord& block) {
  return !has_pytorch() &&
         (block.kind == protocol::MemoryKind::kDevice || block.kind == protocol::MemoryKind::kStreamOrdered);
}

// A block is taken for an array of what its typed pointer says, up to any other pointer into it.
bool take_as_array(Watched& block, FloatType type, const LaunchArguments& arguments) {
  protocol::TensorRecord& record = block.memory.record;
  std::uint64_t size = block.full_size;
  arguments.for_each_pointer([&](std::int16_t, Address word) {
    if (word > record.address) size = std::min(size, word - record.address);
  });
  if (type != type_of(block.memory) || size != record.size) block.ticket = 0;
  record.shape.type = static_cast<std::uint8_t>(type);
  record.size = size;
  return size >= size_of(type);
}

// With `lock` held. It fills `given`, adds to `traits`, and returns how many there are.
std::size_t find_given(const LaunchArguments& arguments, std::uint8_t& traits) {
  std::size_t count = 0;
  arguments.for_each_pointer([&](std::int16_t index, Address word) {
    Watched* one = watched.find(word);
    if (one == nullptr) traits |= kHasUnscannedMemory;
    if (one == nullptr || one->launch == work_count) return;
    const FloatType pointee = arguments.facts().parameters[index].pointee;
    const bool is_scanned =
        count < given.size() &&
        (one->memory.is_tensor != 0 || (pointee != FloatType::kNone && word == one->memory.record.address &&
                                        take_as_array(*one, pointee, arguments)));
    if (!is_scanned) {
      traits |= kHasUnscannedMemory;
      one->ticket = 0;
      return;
    }
    one->launch = work_count;
    one->memory.argument = index;
    given[count++] = one;
  });
  return count;
}

// With `lock` held. The tickets before the launch come first. Returns the inspection, and how many those are.
std::pair<Inspection*, std::size_t> plan_scans(const Instruments& instruments, std::uint8_t traits, std::size_t count) {
  const std::span memory = std::span(given).first(count);
  const auto needs_first_scan = [](const Watched* one) {
    return one->new_until != work_count && (one->ticket == 0 || one->epoch != epoch || !is_recent(one->ticket));
  };
  const std::size_t before = std::ranges::count_if(memory, needs_first_scan);
  const bool writes_only_new_ones = (traits & kIsElementwise) != 0 && memory.front()->new_until == work_count;
  for (std::size_t first = 0, second = before; Watched* one : memory) {
    if (needs_first_scan(one)) tickets[first++] = {one->memory, true};
    tickets[second++] = {one->memory, false, one->ticket, writes_only_new_ones && one->new_until != work_count};
  }
  Inspection* inspection =
      begin_inspection({.judge = judge_launch, .traits = traits, .instruments = &instruments, .awaits_launch = true},
                       std::span(tickets).first(before + count));
  for (std::size_t at = before; Watched* one : memory) {
    const std::uint64_t number = inspection != nullptr ? inspection->first_ticket + at++ : 0;
    one->ticket = number != 0 && inspection->ticket(number).is_unchanged ? inspection->ticket(number).earlier : number;
    one->epoch = epoch;
  }
  return {inspection, before};
}

void scan(const Inspection& inspection, Address stream, std::uint64_t first, std::uint64_t end) {
  std::array<device::ScannedMemory, device::ScanJob().memory.size()> rows{};
  while (first < end) {
    std::size_t count = 0;
    for (; first < end && count < rows.size(); first++) {
      if (inspection.ticket(first).is_unchanged) continue;
      const CheckedMemory& memory = inspection.ticket(first).memory;
      rows[count++] = {memory.record.address, memory.record.size, first, 0, type_of(memory)};
    }
    launch_scan(*inspection.instruments, stream, std::span(rows).first(count));
  }
}

}  // namespace

DriverResult launch_and_scan(const DriverCall& call, Address stream, const KernelRequest& request,
                             const LaunchArguments& arguments) {
  if (capturing_graph(stream) != 0) return launch_kernel(call, stream, request);
  std::uint8_t traits = arguments.facts().traits;
  const Instruments* instruments = is_any_capture_open() ? nullptr : instruments_of(current_context());
  const bool is_readable = instruments != nullptr && arguments.are_readable();
  std::unique_lock guard(lock);
  counts.launches++;
  work_count++;
  const std::size_t count = is_readable ? find_given(arguments, traits) : 0;
  const auto [inspection, before] =
      count > 0 ? plan_scans(*instruments, traits, count) : std::pair<Inspection*, std::size_t>();
  counts.scanned_launches += inspection != nullptr ? 1 : 0;
  if (!is_readable || (traits & kIsCollective) != 0) epoch++;
  guard.unlock();
  if (inspection == nullptr) return launch_kernel(call, stream, request);

  const std::uint64_t first = inspection->first_ticket;
  scan(*inspection, stream, first, first + before);
  const DriverResult result = launch_kernel(call, stream, request, &inspection->finding.launch);
  scan(*inspection, stream, first + before, first + inspection->ticket_count);
  note_launched(*inspection);
  return result;
}

void watch_new_tensor(Address address) {
  const std::optional<protocol::TensorRecord> tensor = live_tensor_at(address);
  if (const std::optional<CheckedMemory> memory = tensor ? floats_of(*tensor) : std::nullopt)
    watch(*memory, paint_as_unwritten(memory->record, memory->record.stream_handle));
}

void watch_new_block(Address address, Address stream) {
  const std::optional<protocol::AllocationRecord> block = live_block_at(address);
  if (!block || !is_plain_block(*block)) return;
  const CheckedMemory memory = memory_of(*block);
  watch(memory, paint_as_unwritten(memory.record, stream));
}

void watch_recorded_memory() {
  for_each_live_tensor([](const protocol::TensorRecord& tensor) {
    if (const std::optional<CheckedMemory> memory = floats_of(tensor)) watch(*memory, false);
  });
  for_each_live_block(0, [](const protocol::AllocationRecord& block) {
    if (is_plain_block(block)) watch(memory_of(block), false);
  });
}

void stop_watching(Address address) {
  const std::scoped_lock guard(lock);
  if (const Watched* one = watched.find(address); one != nullptr && one->memory.record.address == address)
    watched.erase(address);
}

void stop_watching_blocks() {
  const std::scoped_lock guard(lock);
  watched.for_each([](const Watched& one) { watched.erase(one.memory.record.address); });
}

void note_unscanned_write(Address address) {
  const std::scoped_lock guard(lock);
  if (Watched* one = watched.find(address)) one->ticket = one->new_until = 0;
}

void note_unscanned_work() {
  const std::scoped_lock guard(lock);
  epoch++;
  work_count++;
}

void note_unscanned_graph() {
  note_unscanned_work();
  const std::scoped_lock guard(lock);
  counts.graph_launches++;
}

ScanCounts scan_counts() {
  const std::scoped_lock guard(lock);
  return counts;
}

}  // namespace warpsight::agent
