#include "agent/check/instruments.h"

#include <mutex>

#include "agent/attach/call_gate.h"
#include "agent/recorder/launches.h"
#include "agent/recorder/streams.h"
#include "agent/support/fork_guard.h"

namespace warpsight::agent {

extern const char* const kCheckKernels;  // The build makes it from device/kernels.cu.

namespace {

// About as many as a large GPU runs at once.
constexpr std::uint64_t kMostBlocks = 768;
constexpr std::uint64_t kBytesForThread = 8 * sizeof(device::Unit);

struct Place {
  std::atomic<Address> context = 0;  // Set once the rest is.
  bool is_usable = false;
  Instruments instruments{};
};

constinit Mutex loading;
constinit std::array<Place, 64> places;
constinit void* launch_function = nullptr;

Place* place_of(Address context) {
  auto* found = std::ranges::find_if(places, [context](const Place& place) { return place.context == context; });
  return found != places.end() ? found : nullptr;
}

DriverResult load(Instruments& instruments) {
  constexpr unsigned kNonBlocking = 1;
  constexpr unsigned kPortableAndMapped = 3;
  constexpr std::size_t kBytes = sizeof(device::Outcome) * device::kOutcomes;
  const InContext inside(instruments.context);
  const GatedCall gated(this_thread, coarse_now());
  const ForkGuard guard;  // The driver loads its compiler for our kernels.
  Address module = 0;
  DriverResult result = call_driver("cuCtxGetDevice", &instruments.device);
  const auto then = [&result](const char* name, auto... arguments) {
    if (result == kSuccess) result = call_driver(name, arguments...);
  };
  then("cuModuleLoadData", &module, kCheckKernels);
  then("cuModuleGetFunction", &instruments.paint_kernel, module, "warpsight_paint");
  then("cuModuleGetFunction", &instruments.batch_paint_kernel, module, "warpsight_paint_batch");
  then("cuModuleGetFunction", &instruments.scan_kernel, module, "warpsight_scan");
  then("cuStreamCreate", &instruments.stream, kNonBlocking);
  then("cuMemHostAlloc", &instruments.outcomes, kBytes, kPortableAndMapped);
  if (result == kSuccess) std::memset(instruments.outcomes, 0, kBytes);
  return result;
}

std::uint64_t bytes_of(const device::ScannedMemory& memory) { return memory.size; }

std::uint64_t bytes_of(const device::PaintedMemory& memory) {
  std::uint64_t bytes = 0;
  for (const device::Stretch& stretch : memory.stretches) bytes += stretch.end - stretch.start;
  return bytes;
}

bool launch(const Instruments& instruments, Address stream, Address kernel, std::uint32_t columns, std::size_t rows,
            const void* job) {
  const InContext inside(instruments.context);
  const DriverCall::Arguments arguments{
      kernel, columns, rows, 1, device::kThreadsInBlock, 1, 1, 0, stream, address_of(static_cast<void*>(&job)), 0};
  const DriverCall call("cuLaunchKernel", launch_function, arguments, address_of(__builtin_frame_address(0)));
  return queue_other_work(call, stream) == kSuccess;
}

void give_up(const Instruments& instruments, std::uint64_t ticket) {
  device::Outcome& outcome = instruments.outcomes[ticket % device::kOutcomes];
  outcome.tally = {};
  std::atomic_ref(outcome.ticket).store(ticket, std::memory_order_release);
}

template <typename Job, typename Memory>
void launch_rows(const Instruments& instruments, Address stream, Address kernel, std::span<const Memory> memory) {
  while (!memory.empty()) {
    Job job{{}, instruments.outcomes};
    const std::span rows(job.memory.data(), std::min(memory.size(), job.memory.size()));
    std::ranges::copy(memory.first(rows.size()), rows.begin());
    memory = memory.subspan(rows.size());
    for (Memory& row : rows)
      row.blocks = std::min(kMostBlocks, (bytes_of(row) / (kBytesForThread * device::kThreadsInBlock)) + 1);
    if (launch(instruments, stream, kernel, std::ranges::max(rows, {}, &Memory::blocks).blocks, rows.size(), &job))
      continue;
    for (const Memory& row : rows) {
      if (row.ticket != 0) give_up(instruments, row.ticket);
    }
  }
}

}  // namespace

const Instruments* instruments_of(Address context) {
  if (context == 0) return nullptr;
  if (const Place* known = place_of(context)) return known->is_usable ? &known->instruments : nullptr;
  const std::scoped_lock guard(loading);
  if (place_of(context) != nullptr) return instruments_of(context);
  Place* place = place_of(0);
  if (place == nullptr) return nullptr;
  if (launch_function == nullptr) launch_function = driver_symbol("cuLaunchKernel");
  place->instruments = {context};
  const DriverResult result = load(place->instruments);
  if (result != kSuccess && !is_lasting_error(result))
    say("a context of process %d is not checked: the driver refuses the checks' kernels, with CUDA error %d.", getpid(),
        result);
  place->is_usable = result == kSuccess;
  place->context = context;
  return instruments_of(context);
}

void forget_instruments(Address context) {
  const std::scoped_lock guard(loading);
  if (Place* place = place_of(context)) place->context = 0;
}

InContext::InContext(Address context)
    : has_pushed_(context != current_context() && call_driver("cuCtxPushCurrent_v2", context) == kSuccess) {}

InContext::~InContext() {
  Address popped = 0;
  if (has_pushed_) call_driver("cuCtxPopCurrent_v2", &popped);
}

void launch_paint(const Instruments& instruments, Address stream, std::span<const device::PaintedMemory> memory) {
  if (memory.size() == 1) return launch_rows<device::PaintJob>(instruments, stream, instruments.paint_kernel, memory);
  launch_rows<device::BatchPaintJob>(instruments, stream, instruments.batch_paint_kernel, memory);
}

void launch_scan(const Instruments& instruments, Address stream, std::span<const device::ScannedMemory> memory) {
  launch_rows<device::ScanJob>(instruments, stream, instruments.scan_kernel, memory);
}

// Another thread waits, as the driver's wait has no time-out.
bool await_contexts(Address context, Milliseconds timeout) {
  static constinit std::atomic<bool> is_waiting = false;
  static constinit std::atomic<bool> has_failed = false;
  static constinit std::atomic<Address> awaited = 0;
  const auto wait = [] {
    for (const Place& place : places) {
      if (place.context == 0 || (awaited != 0 && place.context != awaited)) continue;
      const InContext inside(place.context);
      if (call_driver("cuCtxSynchronize") != kSuccess) has_failed = true;
    }
    is_waiting = false;
  };
  if (is_waiting.exchange(true)) return false;
  awaited = context;
  has_failed = false;
  if (!start_thread(wait, "warpsight-check")) return is_waiting = false;
  return wait_for(timeout, [] { return !is_waiting; }) && !has_failed;
}

DriverResult await_own_stream(const Instruments& instruments) {
  return call_driver("cuStreamSynchronize", instruments.stream);
}

}  // namespace warpsight::agent
