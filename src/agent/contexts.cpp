#include "agent/contexts.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "agent/driver.h"
#include "agent/lifecycle.h"

namespace warpsight::agent {
namespace {

struct Contexts {
  Mutex mutex;
  std::array<void*, 128> handles{};
  std::array<protocol::Gpu, std::tuple_size_v<decltype(protocol::Status::gpus)>> gpus{};
  std::uint32_t gpu_count = 0;
  bool has_unsafe_gpu = false;
};
constinit Contexts state;

int attribute_of(int device, int attribute) {
  int value = 0;
  return call_driver("cuDeviceGetAttribute", &value, attribute, device) == kSuccess ? value : 0;
}

bool is_known(void* context) {
  const std::scoped_lock lock(state.mutex);
  return std::ranges::count(state.handles, context) > 0;
}

bool has_failed_context() {
  state.mutex.lock();
  const auto handles = state.handles;
  state.mutex.unlock();
  const bool has_failed = std::ranges::any_of(handles, [](void* context) {
    return context != nullptr && call_driver("cuCtxSetCurrent", context) == kSuccess && context_error() != kSuccess;
  });
  call_driver("cuCtxSetCurrent", static_cast<void*>(nullptr));
  return has_failed;
}

}  // namespace

void remember_context(void* context, int device) {
  if (!is_active() || is_known(context)) return;
  constexpr int kHasWatchdog = 17;
  constexpr int kCanBePreempted = 90;
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  protocol::Gpu gpu{device, (10 * attribute_of(device, kMajor)) + attribute_of(device, kMinor), {}};
  call_driver("cuDeviceGetPCIBusId", gpu.pci_address.data(), static_cast<int>(gpu.pci_address.size()), device);
  const bool is_unsafe = attribute_of(device, kHasWatchdog) != 0 || attribute_of(device, kCanBePreempted) == 0;

  const std::scoped_lock lock(state.mutex);
  state.has_unsafe_gpu |= is_unsafe;
  if (auto* free = std::ranges::find(state.handles, nullptr); free != state.handles.end()) *free = context;
  auto* end = state.gpus.begin() + state.gpu_count;
  if (end != state.gpus.end() && std::ranges::count(state.gpus.begin(), end, device, &protocol::Gpu::ordinal) == 0) {
    state.gpus[state.gpu_count++] = gpu;
  }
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
  return !state.has_unsafe_gpu;
}

bool has_failed_context_within(Milliseconds patience) {
  static constinit std::atomic<Milliseconds> time_to_look = 0;
  static constinit std::atomic<bool> has_failed = false;
  time_to_look = patience;
  has_failed = false;
  start_thread([] { has_failed = wait_for(time_to_look, has_failed_context); }, "warpsight-check");
  return wait_for(patience, [] { return has_failed.load(); });
}

void describe_gpus(protocol::Status& status) {
  const std::scoped_lock lock(state.mutex);
  status.gpu_count = state.gpu_count;
  status.gpus = state.gpus;
}

void forget_contexts_after_fork() { state = {}; }

}  // namespace warpsight::agent
