#include "agent/faults/driver_objects.h"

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

namespace warpsight::agent {

constinit Mutex objects_mutex;

namespace {

namespace rm = protocol::kernel_driver;

// How the kernel driver knows libcuda: a descriptor of /dev/nvidiactl, and a handle.
struct alignas(8) Client {
  int file = -1;
  rm::Handle handle = 0;
};

constinit std::array<DriverObject, 4096> all_objects{};
constinit std::size_t objects_used = 0;

// The kernel driver's client handle, as any of libcuda's requests has shown it.
constinit std::atomic<Client> seen_client = Client{};
[[gnu::tls_model("initial-exec")]] constinit thread_local rm::Handle last_debugger_object = 0;

bool is_followed(std::uint32_t object_class) {
  return rm::is_channel_class(object_class) || rm::is_compute_class(object_class) ||
         object_class == rm::kDebuggerClass || object_class == rm::kSubdeviceClass;
}

void add_object(DriverObject added) {
  const std::scoped_lock lock(objects_mutex);
  for (const DriverObject& other : driver_objects()) {
    const bool is_sibling = other.is_channel() && added.is_channel() && other.client == added.client;
    if (is_sibling && other.parent == added.parent) added.context = other.context;
  }
  auto* free = std::ranges::find(all_objects, rm::Handle{0}, &DriverObject::handle);
  if (free == all_objects.end()) return;
  *free = added;
  objects_used = std::max<std::size_t>(objects_used, free - all_objects.begin() + 1);
}

void note_made(int file, const rm::Allocation& made) {
  if (rm::is_libcudas_handle(made.object)) seen_client.store({file, made.client}, std::memory_order_relaxed);
  if (!is_followed(made.object_class)) return;
  DriverObject object{file, made.client, made.object, made.parent, made.object_class};
  object.maker = static_cast<pid_t>(syscall(SYS_gettid));
  if (made.object_class == rm::kDebuggerClass && made.parameters != nullptr)
    object.compute = static_cast<rm::Debugger*>(made.parameters)->compute;
  add_object(object);
  if (object.compute == 0 || !catches_faults()) return;
  const ComputeObject compute{file, made.client, object.compute};
  watch_exceptions(compute);
  watch_preemptions(compute);
}

void note_freed(const rm::Free& freed) {
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : driver_objects()) {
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
  return std::ranges::any_of(driver_objects(), [&call](const DriverObject& object) {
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

// 0 if there is no such object.
std::uint32_t ask_about(Client client, rm::Handle object, std::uint32_t question) {
  rm::HandleInfo info{object, question, 0};
  const DriverObject root{client.file, client.handle, client.handle};
  return root.control(rm::kGetHandleInfo, info) ? static_cast<std::uint32_t>(info.result) : 0;
}

}  // namespace

bool DriverObject::control(std::uint32_t command, void* parameters, std::uint32_t size) const {
  rm::Control call{client, handle, command, 0, parameters, size, 0};
  return ask_kernel_driver(file, rm::kControl, call);
}

bool watch_driver_objects() { return redirect_driver_import("ioctl", reinterpret_cast<void*>(driver_ioctl)); }

// libcuda counts its handles up, so they can be asked about.
void search_for_driver_objects() {
  constexpr rm::Handle kLongestGap = 4096;
  const std::scoped_lock lock(objects_mutex);
  const Client client = seen_client;
  for (rm::Handle handle = rm::kFirstHandle, last = handle; client.handle != 0 && handle - last < kLongestGap;
       handle++) {
    const std::uint32_t object_class = ask_about(client, handle, rm::HandleInfo::kClass);
    if (object_class != 0) last = handle;
    if (is_followed(object_class) && find_driver_object(client.handle, handle) == nullptr)
      add_object(
          {client.file, client.handle, handle, ask_about(client, handle, rm::HandleInfo::kParent), object_class});
  }
}

std::span<DriverObject> driver_objects() { return std::span(all_objects).first(objects_used); }

const DriverObject* find_driver_object(rm::Handle client, rm::Handle handle) {
  const auto found = std::ranges::find_if(driver_objects(), [=](const DriverObject& one) {
    return handle != 0 && one.client == client && one.handle == handle;
  });
  return found != driver_objects().end() ? &*found : nullptr;
}

// A channel belongs to a group, and that to the same device as the subdevice.
const DriverObject* subdevice_of(const DriverObject& channel) {
  const rm::Handle device = ask_about({channel.file, channel.client}, channel.parent, rm::HandleInfo::kParent);
  const auto found = std::ranges::find_if(driver_objects(), [&](const DriverObject& one) {
    return one.object_class == rm::kSubdeviceClass && one.client == channel.client && one.parent == device;
  });
  return found != driver_objects().end() ? &*found : nullptr;
}

rm::Handle debugger_object_of_this_thread() { return last_debugger_object; }

void forget_driver_objects_after_fork() {
  objects_mutex = {};
  std::ranges::fill(driver_objects(), DriverObject{});
}

}  // namespace warpsight::agent
