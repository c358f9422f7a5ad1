#include "live/gpu_turn.h"

#include <thread>

#include "base/log.h"
#include "protocol/address.h"

namespace warpsight {

Descriptor take_gpu_turn(const DebuggerApi& api, DeviceId device) {
  std::uint32_t bus = 0;
  std::uint32_t slot = 0;
  api->getDevicePCIBusInfo(raw(device), &bus, &slot);
  const protocol::Address name = protocol::turn_address(bus, slot);
  Descriptor turn(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Deadline end = Clock::now() + std::chrono::seconds(2);
  while (bind(turn.get(), name.get(), name.length) != 0 && errno == EADDRINUSE) {
    if (Clock::now() >= end) {
      write_log(LogLevel::kWarning, "another process keeps the turn to stop GPU {}; going ahead", raw(device));
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return turn;
}

}  // namespace warpsight
