// Stands in for libcudadebugger. Like the real one it subscribes once, ends a detach in its next callback, and clears
// its record of the contexts only at the next start or at exit.
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "agent/protocol/tool_table.h"

#define EXPORT extern "C" [[gnu::visibility("default")]]

namespace {

using warpsight::protocol::kReplayEnds;

constexpr std::uint32_t kDomain = 6;

warpsight::protocol::ToolTable* table;
std::uint32_t handle;
std::atomic<bool> is_detaching;
int resets_at_detach = -1;

template <typename Function>
Function* from_driver(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name));
}

void clear() {
  if (resets_at_detach >= 0 && resets_at_detach != from_driver<int()>("standin_count_resets")()) std::abort();
  resets_at_detach = -1;
}

void on_event(void*, std::uint32_t domain, std::uint32_t id, const void*) {
  if (domain == kReplayEnds.domain) {
    int devices = 0;  // It uses the driver from inside its callback.
    if (id == kReplayEnds.id) from_driver<int(int*)>("cuDeviceGetCount")(&devices);
    return;
  }
  if (domain != kDomain) std::abort();
  if (is_detaching.exchange(false)) table->enable_domain(0, handle, kDomain);
}

}  // namespace

EXPORT int InitializeInjection() {
  clear();
  from_driver<int(void*, const void*)>("cuGetExportTable")(static_cast<void*>(&table),
                                                           &warpsight::protocol::kToolTableId);
  if (handle == 0 && table->subscribe_named(&handle, on_event, nullptr, "debugger", nullptr, 0) != 0) return 0;
  for (const std::uint32_t domain : {kDomain, kReplayEnds.domain}) table->enable_domain(1, handle, domain);
  return std::atexit(clear) == 0 ? 1 : 0;
}

EXPORT void standin_debugger_detaches() {
  is_detaching = true;
  resets_at_detach = from_driver<int()>("standin_count_resets")();
}
