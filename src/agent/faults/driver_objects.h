#pragma once

#include <sys/types.h>

#include <span>

#include "agent/protocol/kernel_driver.h"
#include "agent/support/system.h"

// The objects that libcuda has made in the kernel driver, as its calls of ioctl show them.
namespace warpsight::agent {

// A channel, its compute object, the debugger object through which libcuda hears of a context's faults, or a subdevice,
// which stands for a GPU.
struct DriverObject {
  using Handle = protocol::kernel_driver::Handle;

  int file = -1;  // libcuda's descriptor of /dev/nvidiactl.
  Handle client = 0;
  Handle handle = 0;  // 0 for a free place.
  Handle parent = 0;
  std::uint32_t object_class = 0;
  bool has_faulted = false;
  bool is_stopped = false;
  bool is_disabled = false;
  pid_t maker = 0;
  void* context = nullptr;
  std::uint32_t multiprocessors = 0;
  Handle compute = 0;  // Only a debugger object has one.

  bool is_channel() const { return protocol::kernel_driver::is_channel_class(object_class); }
  bool is_live_channel() const { return is_channel() && !is_stopped; }
  bool is_live_debugger() const { return compute != 0 && !is_stopped; }

  bool control(std::uint32_t command, void* parameters, std::uint32_t size) const;
  template <typename Parameters>
  bool control(std::uint32_t command, Parameters& parameters) const {
    return control(command, &parameters, sizeof parameters);
  }
};

// Sees the objects that libcuda makes from now on. False if it does not talk to a kernel driver by ioctl.
bool watch_driver_objects();

// Adds those that were made before, as an injected agent must. It asks the kernel driver a few thousand questions.
void search_for_driver_objects();

// The next three need it held.
extern constinit Mutex objects_mutex;
std::span<DriverObject> driver_objects();
const DriverObject* find_driver_object(DriverObject::Handle client, DriverObject::Handle handle);
const DriverObject* subdevice_of(const DriverObject& channel);

// The one that libcuda last used on this thread, or 0.
DriverObject::Handle debugger_object_of_this_thread();

void forget_driver_objects_after_fork();

}  // namespace warpsight::agent
