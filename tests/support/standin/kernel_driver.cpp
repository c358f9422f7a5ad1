// Preloaded, it stands in for the kernel driver: its queue of fatal GPU page faults, its events and its channels.
#include <sys/syscall.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <span>

#include "kernel_objects.h"

#define EXPORT extern "C" [[gnu::visibility("default")]]

// Declared here, because its header also declares the functions below, in forms that differ between libcs.
extern "C" long syscall(long, ...);

struct Polled {
  int file;
  short wanted;
  short seen;
};

namespace {

struct Queue {
  std::uint8_t* events;
  std::uint64_t length;
  std::uint32_t* indices;
};

constexpr int kCurrentFolder = -100;
constexpr int kCloseOnExec = 02000000;
constexpr std::size_t kEventSize = 48;
constexpr std::uint32_t kFaultedMultiprocessor = 128;  // Beyond what one request can read.

long tools = -1;
std::array<bool, 1024> is_event_file;
std::array<std::uint64_t, 8> listeners;  // The descriptor for each notifier.
std::uint16_t warp_error;
Queue queue;

namespace rm = warpsight::protocol::kernel_driver;

std::array<rm::Allocation, 64> objects;  // By handle.
void (*on_stop)(rm::Handle);
void (*on_disable)(rm::Handle, bool);

bool is_for_events(unsigned file) { return file < is_event_file.size() && is_event_file[file]; }

rm::Allocation object_at(rm::Handle handle) {
  return handle - rm::kFirstHandle < objects.size() ? objects[handle - rm::kFirstHandle] : rm::Allocation{};
}

std::uint32_t class_of(rm::Handle handle) { return object_at(handle).object_class; }

void serve(unsigned number, void* argument) {
  if (const auto* made = static_cast<rm::Allocation*>(argument); number == rm::kAllocate) {
    if (const auto* event = static_cast<rm::Event*>(made->parameters); made->object_class == rm::kEventClass)
      listeners.at(event->notifier & 0xff) = event->file;
    if (made->object != 0) objects.at(made->object - rm::kFirstHandle) = *made;
  }
  if (number != rm::kControl) return;
  auto& call = *static_cast<rm::Control*>(argument);
  if (auto* info = static_cast<rm::HandleInfo*>(call.parameters); call.command == rm::kGetHandleInfo) {
    info->result = info->question == rm::HandleInfo::kClass ? class_of(info->object) : object_at(info->object).parent;
    call.status = info->result != 0 ? 0 : 1;
  }
  if (auto* list = static_cast<rm::DisableChannels*>(call.parameters); call.command == rm::kDisableChannels) {
    for (const rm::Handle channel : std::span(list->channels).first(list->count)) {
      const bool is_its_gpu = object_at(object_at(channel).parent).parent == object_at(call.object).parent;
      call.status |= class_of(call.object) == rm::kSubdeviceClass && is_its_gpu && on_disable != nullptr ? 0 : 1;
      if (call.status == 0) on_disable(channel, list->is_disabled);
    }
  }
  if (auto* errors = static_cast<rm::ErrorStates*>(call.parameters);
      call.command == rm::kReadErrorStates && errors != nullptr) {
    call.status = rm::is_channel_class(class_of(errors->channel)) ? 0 : 1;
    if (kFaultedMultiprocessor - errors->first < errors->count)
      errors->states.at(kFaultedMultiprocessor - errors->first).warp_error = warp_error;
  }
  if (call.command != rm::kStopChannel) return;
  call.status = rm::is_channel_class(class_of(call.object)) && on_stop != nullptr ? 0 : 1;
  if (call.status == 0) on_stop(call.object);
}

}  // namespace

EXPORT int open(const char* path, int flags, int mode) {
  if (std::strcmp(path, "/dev/nvidiactl") == 0) {
    const long events = syscall(SYS_eventfd2, 0, flags & kCloseOnExec);
    is_event_file.at(events) = true;
    return static_cast<int>(events);
  }
  const bool is_tools = std::strcmp(path, "/dev/nvidia-uvm-tools") == 0;
  const long file = syscall(SYS_openat, kCurrentFolder, is_tools ? "/dev/null" : path, flags, mode);
  if (is_tools) tools = file;
  return static_cast<int>(file);
}

// The agent looks for the driver's descriptor while it has the tools open and no queue yet.
EXPORT ssize_t readlinkat(int folder, const char* path, char* target, std::size_t size) {
  if (tools < 0 || queue.events != nullptr) return syscall(SYS_readlinkat, folder, path, target, size);
  return static_cast<ssize_t>(std::strlen(std::strncpy(target, "/dev/nvidia-uvm", size)));
}

EXPORT int ioctl(int file, unsigned long request, void* argument) {
  if (file == standin::kControlFile) return serve(request & 0xff, argument), 0;
  if (is_for_events(file) && (request & 0xff) == rm::kMakeEventFile) return 0;
  if (file != tools) return static_cast<int>(syscall(SYS_ioctl, file, request, argument));
  if (request == 56) std::memcpy(&queue, argument, sizeof queue);
  return 0;
}

// The poll that sees an event resets it.
EXPORT int ppoll(Polled* files, unsigned long count, const timespec* timeout, const void* signals) {
  timespec left = timeout != nullptr ? *timeout : timespec{};
  const long ready = syscall(SYS_ppoll, files, count, timeout != nullptr ? &left : nullptr, signals, 8);
  for (const Polled& polled : std::span(files, ready > 0 ? count : 0)) {
    std::uint64_t events = 0;
    if (polled.seen != 0 && is_for_events(polled.file)) syscall(SYS_read, polled.file, &events, sizeof events);
  }
  return static_cast<int>(ready);
}

EXPORT void standin_on_channel_stop(void (*tell)(rm::Handle)) { on_stop = tell; }

EXPORT void standin_on_channel_disable(void (*tell)(rm::Handle, bool)) { on_disable = tell; }

EXPORT void standin_announce(std::uint32_t notifier) {
  const std::uint64_t one = 1;
  if (const std::uint64_t file = listeners.at(notifier & 0xff)) syscall(SYS_write, file, &one, sizeof one);
}

// An `error` of 0 is a breakpoint's.
EXPORT void standin_announce_exception(std::uint16_t error) {
  warp_error = error;
  standin_announce(rm::Event::kException);
}

EXPORT void standin_record_fatal_page(std::uint64_t page) {
  if (queue.events == nullptr) return;
  std::uint8_t* event = queue.events + (queue.indices[3] * kEventSize);
  event[0] = 6;
  std::memcpy(event + 8, &page, sizeof page);
  queue.indices[3]++;
}
