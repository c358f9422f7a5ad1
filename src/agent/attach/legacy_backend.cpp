#include "agent/attach/legacy_backend.h"

#include <unistd.h>

#include <string_view>

#include "agent/intercept/driver.h"
#include "agent/support/log.h"

namespace warpsight::agent {
namespace {

// The numbers stand for the sender and the receiver. The folder has the pid of the last debugger in its name.
constexpr std::string_view kSocketsEnding = "pipe.3.2";

// Told that the socket is there, the driver sends its event, which fails, and goes on as it does after its wait.
int driver_access(const char* path, int mode) {
  if (mode != F_OK || path == nullptr || !std::string_view(path).ends_with(kSocketsEnding)) return access(path, mode);
  write_log(LogLevel::kInfo, "the driver is kept from waiting for %s", path);
  return 0;
}

}  // namespace

void skip_waits_for_legacy_backend() { redirect_driver_import("access", reinterpret_cast<void*>(driver_access)); }

}  // namespace warpsight::agent
