#pragma once

#include "base/descriptor.h"
#include "engine/driver/debugger_api.h"

namespace warpsight {

// When stops overlap on one GPU, the driver can lose one's event and those of that program's later stops. So engines
// take turns.
class GpuTurns {
 public:
  // A turn lasts as long as the descriptor. If it does not come in time, the caller goes ahead without it.
  Descriptor take(const DebuggerApi& api, DeviceId device);

 private:
  // Anyone can keep the turn, which must not cost the wait at every stop.
  bool has_waited_in_vain_ = false;
};

}  // namespace warpsight
