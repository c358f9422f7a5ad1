#include "agent/faults/channels.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "agent/faults/exceptions.h"
#include "agent/faults/fault_policy.h"
#include "agent/faults/kernel_requests.h"
#include "agent/faults/missed_faults.h"
#include "agent/intercept/driver.h"
#include "agent/protocol/kernel_driver.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

namespace rm = protocol::kernel_driver;

// How the kernel driver knows libcuda: a descriptor of /dev/nvidiactl, and a handle.
struct alignas(8) Client {
  int file = -1;
  rm::Handle handle = 0;
};

// A channel, its compute object, or the debugger object through which libcuda hears of a context's faults.
struct DriverObject {
  int file = -1;
  rm::Handle client = 0;
  rm::Handle handle = 0;  // 0 for a free place.
  rm::Handle parent = 0;
  bool is_channel = false;
  bool has_faulted = false;
  bool is_stopped = false;
  pid_t maker = 0;
  void* context = nullptr;
  std::uint32_t multiprocessors = 0;
  rm::Handle compute = 0;  // Only a debugger object has one.

  bool is_live_debugger() const { return compute != 0 && !is_stopped; }
};

constinit Mutex objects_mutex;
constinit std::array<DriverObject, 4096> all_objects{};
constinit std::size_t objects_used = 0;

// The kernel driver's client handle, as any of libcuda's control calls has shown it.
constinit std::atomic<Client> seen_client = Client{};
[[gnu::tls_model("initial-exec")]] constinit thread_local rm::Handle last_debugger_object = 0;

std::span<DriverObject> objects() { return std::span(all_objects).first(objects_used); }

void add_object(DriverObject added) {
  const std::scoped_lock lock(objects_mutex);
  for (const DriverObject& other : objects()) {
    const bool is_sibling = other.is_channel && added.is_channel && other.client == added.client;
    if (is_sibling && other.parent == added.parent) added.context = other.context;
  }
  auto* free = std::ranges::find(all_objects, rm::Handle{0}, &DriverObject::handle);
  if (free == all_objects.end()) return;
  *free = added;
  objects_used = std::max<std::size_t>(objects_used, free - all_objects.begin() + 1);
}

void note_made(int file, const rm::Allocation& made) {
  const bool is_channel = rm::is_channel_class(made.object_class);
  const bool is_debugger = made.object_class == rm::kDebuggerClass;
  if (!is_channel && !is_debugger && !rm::is_compute_class(made.object_class)) return;
  DriverObject object{file, made.client, made.object, made.parent, is_channel};
  object.maker = static_cast<pid_t>(syscall(SYS_gettid));
  if (is_debugger && made.parameters != nullptr) object.compute = static_cast<rm::Debugger*>(made.parameters)->compute;
  add_object(object);
  if (object.compute == 0 || !catches_faults()) return;
  const ComputeObject compute{file, made.client, object.compute};
  watch_exceptions(compute);
  watch_preemptions(compute);
}

void note_freed(const rm::Free& freed) {
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : objects()) {
    if (object.client == freed.client &&
        (object.handle == freed.object || object.parent == freed.object || object.client == freed.object))
      object = {};
  }
}

void note_control(int file, const rm::Control& call) {
  if (rm::is_libcudas_handle(call.object)) seen_client.store({file, call.client}, std::memory_order_relaxed);
  if (call.command >> 16 == rm::kDebuggerClass) last_debugger_object = call.object;
}

// After an assert or a trap, libcuda clears the multiprocessors' error states nine times, at 40 ms each, before it
// gives the program its error. A stopped context never runs again, so that serves nothing.
bool is_needless(const rm::Control& call) {
  if (call.command != rm::kClearErrorStates) return false;
  const std::scoped_lock lock(objects_mutex);
  return std::ranges::any_of(objects(), [&call](const DriverObject& object) {
    return object.is_stopped && object.client == call.client && object.handle == call.object;
  });
}

int driver_ioctl(int file, unsigned long request, void* argument) {
  const bool is_for_kernel_driver = _IOC_TYPE(request) == rm::kIoctlType && argument != nullptr;
  if (is_for_kernel_driver && _IOC_NR(request) == rm::kFree) note_freed(*static_cast<rm::Free*>(argument));
  if (is_for_kernel_driver && _IOC_NR(request) == rm::kControl && is_needless(*static_cast<rm::Control*>(argument))) {
    static_cast<rm::Control*>(argument)->status = 0;
    return 0;
  }
  const int result = ioctl(file, request, argument);
  if (!is_for_kernel_driver || result != 0) return result;
  if (_IOC_NR(request) == rm::kAllocate) note_made(file, *static_cast<rm::Allocation*>(argument));
  if (_IOC_NR(request) == rm::kControl) note_control(file, *static_cast<rm::Control*>(argument));
  return result;
}

template <typename Parameters>
bool control(Client client, rm::Handle object, std::uint32_t command, Parameters& parameters) {
  rm::Control call{client.handle, object, command, 0, &parameters, sizeof parameters, 0};
  return ask_kernel_driver(client.file, rm::kControl, call);
}

bool has_warp_error_in(const DriverObject& debugger) {
  const auto compute = std::ranges::find(objects(), debugger.compute, &DriverObject::handle);
  if (compute == objects().end()) return false;
  rm::ErrorStates errors{.channel = compute->parent, .count = 0, .states{}, .page_fault{}, .first = 0};
  for (; errors.first < debugger.multiprocessors; errors.first += errors.count) {
    errors.count = std::min<std::uint32_t>(errors.states.size(), debugger.multiprocessors - errors.first);
    if (!control({debugger.file, debugger.client}, debugger.handle, rm::kReadErrorStates, errors)) return false;
    if (std::ranges::any_of(errors.states, [](const auto& one) { return one.warp_error != 0; })) return true;
  }
  return false;
}

// An injected agent has not seen the channels being made. libcuda counts its handles up, so they can be asked about.
void search_for_channels() {
  constexpr rm::Handle kLongestGap = 4096;
  const Client client = seen_client;
  for (rm::Handle handle = rm::kFirstHandle, last = handle; client.handle != 0 && handle - last < kLongestGap;
       handle++) {
    rm::HandleInfo info{handle, rm::HandleInfo::kClass, 0};
    if (!control(client, client.handle, rm::kGetHandleInfo, info)) continue;
    last = handle;
    if (rm::is_channel_class(static_cast<std::uint32_t>(info.result)))
      add_object({client.file, client.handle, handle, 0, true});
  }
}

}  // namespace

bool watch_channels() { return redirect_driver_import("ioctl", reinterpret_cast<void*>(driver_ioctl)); }

void adopt_channels(void* context, std::uint32_t multiprocessors) {
  const auto thread = static_cast<pid_t>(syscall(SYS_gettid));
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : objects()) {
    if (object.maker != thread || object.context != nullptr) continue;
    object.context = context;
    object.multiprocessors = multiprocessors;
  }
}

bool has_warp_error() {
  const std::scoped_lock lock(objects_mutex);
  const bool has_error = std::ranges::any_of(
      objects(), [](const DriverObject& object) { return object.is_live_debugger() && has_warp_error_in(object); });
  write_log(LogLevel::kDebug, "the kernel driver has announced %s", has_error ? "a fault" : "a stop");
  return has_error;
}

void restore_error_barriers() {
  const std::scoped_lock lock(objects_mutex);
  const auto count = std::ranges::count_if(objects(), [](const DriverObject& object) {
    std::uint32_t on = 1;
    return object.is_live_debugger() && control({object.file, object.client}, object.handle, rm::kSetErrorBarrier, on);
  });
  write_log(LogLevel::kInfo, "error barriers restored: %td", count);
}

bool mark_faulted_channels_of_this_thread() {
  const std::scoped_lock lock(objects_mutex);
  const auto asked = std::ranges::find(objects(), last_debugger_object, &DriverObject::handle);
  if (last_debugger_object == 0 || asked == objects().end()) return true;
  mark_faulted_channels(asked->context);
  return !asked->is_stopped;
}

void mark_faulted_channels(void* context) {
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : objects()) object.has_faulted |= object.context == context && !object.is_stopped;
}

void unmark_faulted_channels() {
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : objects()) object.has_faulted = false;
}

bool stop_faulted_channels() {
  const std::scoped_lock lock(objects_mutex);
  const auto is_live = [](const DriverObject& object) { return object.is_channel && !object.is_stopped; };
  if (std::ranges::none_of(objects(), is_live)) search_for_channels();
  const bool is_known = std::ranges::any_of(objects(), [&](auto& one) { return is_live(one) && one.has_faulted; });
  int count = 0;
  for (DriverObject& object : objects()) {
    if (object.handle == 0 || object.is_stopped || (is_known && !object.has_faulted)) continue;
    object.is_stopped = true;
    object.has_faulted = false;
    rm::StopChannel at_once{1};
    if (object.is_channel && control({object.file, object.client}, object.handle, rm::kStopChannel, at_once)) count++;
  }
  write_log(LogLevel::kInfo, "stopped %d channels of %s", count, is_known ? "the faulted context" : "all contexts");
  return count > 0;
}

void forget_channels_after_fork() {
  objects_mutex = {};
  std::ranges::fill(objects(), DriverObject{});
}

}  // namespace warpsight::agent
