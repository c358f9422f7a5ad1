#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The table of libcuda's through which a tool subscribes to callbacks; cuGetExportTable gives it. It is not documented,
// and was read in drivers 575 to 595. Such tables grow only at their end.
namespace warpsight::protocol {

constexpr std::array<std::uint8_t, 16> kToolTableId{0x2c, 0x8e, 0x0a, 0xd8, 0x07, 0x10, 0xab, 0x4e,
                                                    0x90, 0xdd, 0x54, 0x71, 0x9f, 0xe5, 0xf7, 0x4b};

using ToolCallback = void (*)(void* data, std::uint32_t domain, std::uint32_t id, const void* parameters);

struct ToolEvent {
  std::uint32_t domain;
  std::uint32_t id;

  bool operator==(const ToolEvent&) const = default;
};

// At a debugger's attach one thread of the driver repeats the start, and then, between the other two of these events,
// the making of every context, module and stream.
constexpr ToolEvent kDriverStarted{1, 4};
constexpr ToolEvent kReplayBegins{20, 1};
constexpr ToolEvent kReplayEnds{20, 2};

// The functions return a CUresult.
struct ToolTable {
  std::size_t size;
  std::array<void*, 2> list_callbacks;
  int (*subscribe)(std::uint32_t* handle, ToolCallback callback, void* data);
  int (*unsubscribe)(std::uint32_t handle);
  void* is_enabled;
  int (*enable)(std::uint32_t is_on, std::uint32_t handle, std::uint32_t domain, std::uint32_t id);
  int (*enable_domain)(std::uint32_t is_on, std::uint32_t handle, std::uint32_t domain);
  int (*enable_all)(std::uint32_t is_on, std::uint32_t handle);
  int (*allow_feature)(std::uint32_t is_on, std::uint32_t handle, std::uint32_t feature);
  void* count_features;
  // From driver 580 on. If the place is taken, `holder` gets the other tool's name.
  int (*subscribe_named)(std::uint32_t* handle, ToolCallback callback, void* data, const char* name, char* holder,
                         std::size_t size);
};

}  // namespace warpsight::protocol
