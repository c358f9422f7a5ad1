// Starts an agent that --inject has loaded into a program in which CUDA already runs.
#include <atomic>

#include "agent/attach/call_gate.h"
#include "agent/intercept/contexts.h"
#include "agent/intercept/dispatch_table.h"
#include "agent/intercept/driver.h"
#include "agent/lifecycle.h"
#include "agent/support/helper.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kDriverTimeout = 500;

constinit std::atomic<bool> has_begun = false;
constinit std::atomic<bool> knows_contexts = false;

// The driver can list only primary contexts, which are those that CUDA runtimes use.
void remember_primary_contexts() {
  int devices = 0;
  call_driver("cuDeviceGetCount", &devices);
  for (int device = 0; device < devices; device++) {
    unsigned flags = 0;
    int is_in_use = 0;
    void* context = nullptr;
    call_driver("cuDevicePrimaryCtxGetState", device, &flags, &is_in_use);
    if (is_in_use == 0 || call_driver("cuDevicePrimaryCtxRetain", &context, device) != kSuccess) continue;
    remember_context(context, device);
    call_driver("cuDevicePrimaryCtxRelease_v2", device);
  }
  knows_contexts = true;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void warpsight_start_injected(const char* helper, const char* log) {
  if (is_active() || has_begun.exchange(true)) return;
  start_log(*log != 0 ? log : std::getenv(protocol::kLogVariable));
  write_log(LogLevel::kInfo, "injected");
  use_helper(helper);
  start_in_running_program();
  if (!intercept_dispatch_table()) write_log(LogLevel::kInfo, "this driver's calls cannot be seen");
  note_unseen_calls();
  // On a thread of its own, as the driver may be blocked behind a hung kernel.
  if (start_thread(remember_primary_contexts, "warpsight-check"))
    wait_for(kDriverTimeout, [] { return knows_contexts.load(); });
}

}  // namespace warpsight::agent
