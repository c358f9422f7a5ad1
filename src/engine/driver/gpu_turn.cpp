#include "engine/driver/gpu_turn.h"

#include <thread>

#include "agent/protocol/socket_address.h"
#include "base/log.h"

namespace warpsight {
namespace {

// Longer than a stop that the driver gives up, or the waiting engines would all go ahead together.
constexpr std::chrono::seconds kTurnTimeout{6};

}  // namespace

Descriptor GpuTurns::take(const DebuggerApi& api, DeviceId device) {
  std::uint32_t bus = 0;
  std::uint32_t slot = 0;
  api->getDevicePCIBusInfo(raw(device), &bus, &slot);
  const protocol::SocketAddress name = protocol::turn_address(bus, slot);
  Descriptor turn(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Deadline end = Clock::now() + kTurnTimeout;
  while (bind(turn.get(), name.get(), name.length) != 0 && errno == EADDRINUSE) {
    if (has_waited_in_vain_) return turn;
    if (Clock::now() >= end) {
      write_log(LogLevel::kWarning, "another process keeps the turn to stop GPU {}; going ahead", raw(device));
      has_waited_in_vain_ = true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  has_waited_in_vain_ = false;
  return turn;
}

}  // namespace warpsight
