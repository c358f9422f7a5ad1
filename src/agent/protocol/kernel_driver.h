#pragma once

#include <array>
#include <cstdint>

// The few requests to /dev/nvidiactl that the agent and the engine read or make. NVIDIA's open kernel modules define
// them, in nv_escape.h, nv-ioctl.h, nvos.h, cl0005.h, cl83de.h, ctrl0000client.h, ctrl2080fifo.h, ctrl83dedebug.h and
// ctrla06fgpfifo.h.
namespace warpsight::protocol::kernel_driver {

using Handle = std::uint32_t;

constexpr unsigned kIoctlType = 'F';
constexpr unsigned kFree = 0x29;
constexpr unsigned kControl = 0x2a;
constexpr unsigned kAllocate = 0x2b;
constexpr unsigned kMakeEventFile = 206;

// The short form of the request. The long one is the same as far as `parameters`.
struct Allocation {
  Handle client;
  Handle parent;
  Handle object;  // 0 lets the kernel driver choose.
  std::uint32_t object_class;
  void* parameters = nullptr;
  std::uint32_t size = 0;
  std::uint32_t status = 0;
};

struct Free {
  Handle client;
  Handle parent;
  Handle object;
  std::uint32_t status;
};

struct Control {
  Handle client;
  Handle object;
  std::uint32_t command;  // Its upper half is the class that defines it.
  std::uint32_t flags;
  void* parameters;
  std::uint32_t size;
  std::uint32_t status;
};

// Makes a descriptor one that events can be sent to.
struct EventFile {
  Handle client;
  Handle device;
  int file;
  std::uint32_t status;
};

constexpr std::uint32_t kEventClass = 0x79;
struct Event {
  // As libcuda asks for them: a notifier of one GPU, with no data. Their meanings are inferred from when they come.
  static constexpr std::uint32_t kException = 0x3000'0001;
  static constexpr std::uint32_t kPreemptionComplete = 0x3000'0003;
  static constexpr std::uint32_t kPreemptionBegun = 0x3000'0004;
  Handle client;
  Handle source;
  std::uint32_t object_class;
  std::uint32_t notifier;
  std::uint64_t file;
};

constexpr std::uint32_t kDebuggerClass = 0x83de;
struct Debugger {
  Handle unused;
  Handle client;
  Handle compute;
};

constexpr std::uint32_t kSuspendContext = 0x83de'0317;
constexpr std::uint32_t kSetErrorBarrier = 0x83de'031f;
constexpr std::uint32_t kClearErrorStates = 0x83de'0310;
constexpr std::uint32_t kReadErrorStates = 0x83de'030c;
struct ErrorStates {
  struct alignas(8) Multiprocessor {
    std::uint32_t global_status;
    std::uint16_t warp_error;  // 0 for none.
    std::array<std::uint8_t, 42> details;
  };
  Handle channel;
  std::uint32_t count;
  std::array<Multiprocessor, 100> states;
  std::array<std::uint32_t, 3> page_fault;
  std::uint32_t first;
};

// Each generation of GPUs has its own, such as 0xc86f for Hopper.
constexpr bool is_channel_class(std::uint32_t number) { return (number & 0xffff'00ff) == 0x6f && number > 0xa000; }
constexpr bool is_compute_class(std::uint32_t number) { return (number & 0xffff'00ff) == 0xc0 && number > 0xa000; }
// From Pascal on, a running kernel can be preempted. Before that the kernel driver waits for its end.
constexpr std::uint32_t kFirstPreemptibleComputeClass = 0xc0c0;

// libcuda chooses the handles of its objects itself, and was seen to count up from here.
constexpr Handle kFirstHandle = 0x5c00'0000;
constexpr bool is_libcudas_handle(Handle handle) { return handle >> 24 == kFirstHandle >> 24; }

constexpr std::uint32_t kGetHandleInfo = 0xd02;
struct HandleInfo {
  static constexpr std::uint32_t kParent = 1;
  static constexpr std::uint32_t kClass = 2;
  Handle object;
  std::uint32_t question;
  std::uint64_t result;
};

constexpr std::uint32_t kStopChannel = 0xa06f'0112;
struct StopChannel {
  std::uint8_t is_immediate;
};

constexpr std::uint32_t kSubdeviceClass = 0x2080;
// On a subdevice. It returns when the channels have been preempted, and each call needs one that enables them.
constexpr std::uint32_t kDisableChannels = 0x2080'110b;
struct DisableChannels {
  bool is_disabled;
  std::uint32_t count;
  std::array<std::uint64_t, 2> options{};
  std::array<Handle, 64> clients{};
  std::array<Handle, 64> channels{};
};

}  // namespace warpsight::protocol::kernel_driver
