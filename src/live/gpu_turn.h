#pragma once

#include "base/descriptor.h"
#include "live/debugger_api.h"

namespace warpsight {

// The driver gives up stops that overlap on one GPU, so engines take turns. A turn lasts as long as the descriptor.
// After two seconds the caller goes ahead without one.
Descriptor take_gpu_turn(const DebuggerApi& api, DeviceId device);

}  // namespace warpsight
