#include "agent/intercept/contexts.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "agent/attach/engine_session.h"
#include "agent/attach/monitor_call.h"
#include "agent/faults/channels.h"
#include "agent/faults/fault_route.h"
#include "agent/intercept/driver.h"
#include "agent/lifecycle.h"

namespace warpsight::agent {
namespace {

struct Contexts {
  Mutex mutex;
  std::array<void*, 128> handles{};
  std::array<protocol::Gpu, std::tuple_size_v<decltype(protocol::Status::gpus)>> gpus{};
  std::array<void*, 128> primaries{};  // By device.
  std::uint32_t gpu_count = 0;
  std::uint32_t safe_gpus = 0;
};
constinit Contexts state;
constinit Mutex lifetimes;
constinit std::atomic<void*> sole_context = nullptr;
constinit std::atomic<bool> has_had_context = false;

int attribute_of(int device, int attribute) {
  int value = 0;
  return call_driver("cuDeviceGetAttribute", &value, attribute, device) == kSuccess ? value : 0;
}

protocol::Gpu describe_gpu(int device) {
  constexpr int kHasWatchdog = 17;
  constexpr int kCanBePreempted = 90;
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  protocol::Gpu gpu{};
  gpu.ordinal = device;
  gpu.architecture = (10 * attribute_of(device, kMajor)) + attribute_of(device, kMinor);
  call_driver("cuDeviceGetPCIBusId", gpu.pci_address.data(), static_cast<int>(gpu.pci_address.size()), device);
  gpu.has_watchdog = attribute_of(device, kHasWatchdog);
  gpu.can_be_preempted = attribute_of(device, kCanBePreempted);
  return gpu;
}

std::uint32_t find_safe_gpus() {
  int count = 0;
  call_driver("cuDeviceGetCount", &count);
  std::uint32_t safe = 0;
  for (int device = 0; device < std::min(count, 32); device++)
    safe |= describe_gpu(device).is_safe_to_hold() ? 1U << device : 0;
  return safe;
}

bool is_known(void* context) {
  const std::scoped_lock lock(state.mutex);
  return std::ranges::count(state.handles, context) > 0;
}

// A query of a stream makes the driver look at the GPU, but could disturb a healthy program's capture. Any other call
// gives the error once the driver knows it.
DriverResult first_context_error() {
  const std::scoped_lock alive(lifetimes);
  state.mutex.lock();
  const auto handles = state.handles;
  state.mutex.unlock();
  constexpr int kStackSize = 0;
  DriverResult result = kSuccess;
  for (void* context : handles) {
    std::size_t limit = 0;
    if (context == nullptr || is_lasting_error(result)) continue;
    result = call_driver("cuCtxSetCurrent", context);
    if (result == kSuccess)
      result = is_fault_in_hand() ? context_error() : call_driver("cuCtxGetLimit", &limit, kStackSize);
  }
  call_driver("cuCtxSetCurrent", static_cast<void*>(nullptr));
  return is_lasting_error(result) ? result : kSuccess;
}

}  // namespace

void remember_context(void* context, int device) {
  constexpr int kMultiprocessors = 16;
  adopt_channels(context, attribute_of(device, kMultiprocessors));
  if (!is_active() || is_known(context)) return;
  const protocol::Gpu gpu = describe_gpu(device);
  const std::uint32_t safe_gpus = gpu.is_safe_to_hold() ? 0 : find_safe_gpus();
  state.mutex.lock();
  sole_context = has_had_context.exchange(true) ? nullptr : context;
  state.safe_gpus |= safe_gpus;
  if (auto* free = std::ranges::find(state.handles, nullptr); free != state.handles.end()) *free = context;
  auto* end = state.gpus.begin() + state.gpu_count;
  if (end != state.gpus.end() && std::ranges::count(state.gpus.begin(), end, device, &protocol::Gpu::ordinal) == 0) {
    state.gpus[state.gpu_count++] = gpu;
  }
  state.mutex.unlock();
  notify_debugger();
  call_monitor();
}

void remember_primary_context(void* context, int device) {
  remember_context(context, device);
  const std::scoped_lock lock(state.mutex);
  if (static_cast<std::size_t>(device) < state.primaries.size()) state.primaries[device] = context;
}

void* only_context() { return sole_context.load(std::memory_order_relaxed); }

void note_unseen_context() {
  has_had_context = true;
  sole_context = nullptr;
}

void* primary_context_of(int device) {
  const std::scoped_lock lock(state.mutex);
  return static_cast<std::size_t>(device) < state.primaries.size() ? state.primaries[device] : nullptr;
}

void remember_current_context(void* context) {
  int device = 0;
  if (is_active() && call_driver("cuCtxGetDevice", &device) == kSuccess) remember_context(context, device);
}

void forget_context(void* context) {
  const std::scoped_lock lock(state.mutex);
  std::ranges::replace(state.handles, context, nullptr);
}

bool are_gpus_safe_to_hold() {
  const std::scoped_lock lock(state.mutex);
  return std::all_of(state.gpus.begin(), state.gpus.begin() + state.gpu_count,
                     [](const auto& gpu) { return gpu.is_safe_to_hold(); });
}

DriverResult find_context_error(Milliseconds timeout) {
  static constinit std::atomic<bool> is_asking = false;
  static constinit std::atomic<DriverResult> found = kSuccess;
  const auto ask = [] {
    found = first_context_error();
    is_asking = false;
  };
  if (!is_asking.exchange(true) && !start_thread(ask, "warpsight-check")) is_asking = false;
  return wait_for(timeout, [] { return !is_asking; }) ? found.exchange(kSuccess) : kSuccess;
}

Mutex& context_lifetimes() { return lifetimes; }

void describe_gpus(protocol::Status& status) {
  const std::scoped_lock lock(state.mutex);
  status.gpu_count = state.gpu_count;
  status.gpus = state.gpus;
  status.safe_gpus = state.safe_gpus;
}

void forget_contexts_after_fork() {
  state = {};
  lifetimes = {};
}

}  // namespace warpsight::agent
