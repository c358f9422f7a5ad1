#include "agent/late_attach.h"

#include "agent/driver.h"

namespace warpsight::agent {

void start_late_attach() {
  constexpr std::uint32_t kLateAttach = 2;
  call_driver("cudbgApiInit", kLateAttach);
}

}  // namespace warpsight::agent
