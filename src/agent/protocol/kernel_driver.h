#pragma once

#include <cstdint>

// The few requests to /dev/nvidiactl that the agent reads or makes. NVIDIA's open kernel modules define them, in
// nv_escape.h, nvos.h, ctrl0000client.h, ctrl83dedebug.h and ctrla06fgpfifo.h.
namespace warpsight::protocol::kernel_driver {

using Handle = std::uint32_t;

constexpr unsigned kIoctlType = 'F';
constexpr unsigned kFree = 0x29;
constexpr unsigned kControl = 0x2a;
constexpr unsigned kAllocate = 0x2b;

// Both forms of the request start so.
struct Allocation {
  Handle client;
  Handle parent;
  Handle object;
  std::uint32_t object_class;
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

constexpr std::uint32_t kDebuggerClass = 0x83de;
constexpr std::uint32_t kClearErrorStates = 0x83de'0310;

// Each generation of GPUs has its own, such as 0xc86f for Hopper.
constexpr bool is_channel_class(std::uint32_t number) { return (number & 0xffff'00ff) == 0x6f && number > 0xa000; }

// libcuda chooses the handles of its objects itself, and was seen to count up from here.
constexpr Handle kFirstHandle = 0x5c00'0000;
constexpr bool is_libcudas_handle(Handle handle) { return handle >> 24 == kFirstHandle >> 24; }

constexpr std::uint32_t kGetHandleInfo = 0xd02;
struct HandleInfo {
  static constexpr std::uint32_t kClass = 2;
  Handle object;
  std::uint32_t question;
  std::uint64_t result;
};

constexpr std::uint32_t kStopChannel = 0xa06f'0112;
struct StopChannel {
  std::uint8_t is_immediate;
};

}  // namespace warpsight::protocol::kernel_driver
