// The stand-in's one place for a tool that wants callbacks. Only cuDeviceGetCount and an attach make any.
#include "agent/protocol/tool_table.h"

#include <atomic>
#include <cstring>

#include "shared_state.h"

#define EXPORT extern "C" [[gnu::visibility("default")]]

namespace {

using warpsight::protocol::ToolCallback;
using U32 = std::uint32_t;

constexpr int kInvalid = 1;
constexpr int kTaken = 210;
constexpr U32 kDomains = 21;
constexpr U32 kIds = 5;

std::atomic<ToolCallback> subscriber;
std::atomic<void*> subscribers_data;
std::array<std::array<std::atomic<bool>, kIds>, kDomains> is_enabled;
std::atomic<bool> is_feature_forbidden;

int enable(U32 is_on, U32 handle, U32 domain, U32 id) {
  if (handle != 1 || domain >= kDomains || id >= kIds) return kInvalid;
  is_enabled[domain][id] = is_on != 0;
  return 0;
}

int enable_domain(U32 is_on, U32 handle, U32 domain) {
  for (U32 id = 1; id < kIds; id++) enable(is_on, handle, domain, id);
  return enable(is_on, handle, domain, 0);
}

int enable_all(U32 is_on, U32 handle) {
  for (U32 domain = 1; domain < kDomains; domain++) enable_domain(is_on, handle, domain);
  return handle == 1 ? 0 : kInvalid;
}

int subscribe(U32* handle, ToolCallback callback, void* data) {
  if (ToolCallback none = nullptr; !subscriber.compare_exchange_strong(none, callback)) return kTaken;
  subscribers_data = data;
  is_feature_forbidden = true;
  *handle = 1;
  return 0;
}

int subscribe_named(U32* handle, ToolCallback callback, void* data, const char*, char*, std::size_t) {
  return subscribe(handle, callback, data);
}

int unsubscribe(U32 handle) {
  if (handle == 1) subscriber = nullptr;
  return enable_all(0, handle);
}

int allow_feature(U32 is_on, U32 handle, U32 feature) {
  if (handle != 1 || feature != 0) return kInvalid;
  is_feature_forbidden = is_on == 0;
  return 0;
}

constinit warpsight::protocol::ToolTable table{
    .size = sizeof table,
    .subscribe = subscribe,
    .unsubscribe = unsubscribe,
    .enable = enable,
    .enable_domain = enable_domain,
    .enable_all = enable_all,
    .allow_feature = allow_feature,
    .subscribe_named = subscribe_named,
};

}  // namespace

void standin::call_tool(U32 domain, U32 id) {
  if (const ToolCallback callback = subscriber; callback != nullptr && is_enabled[domain][id])
    callback(subscribers_data, domain, id, nullptr);
}

EXPORT int cuGetExportTable(void** found, const void* id) {
  *found = &table;
  return std::memcmp(id, warpsight::protocol::kToolTableId.data(), 16) == 0 ? 0 : kInvalid;
}

EXPORT bool standin_has_trace_of_tool() { return subscriber != nullptr || is_feature_forbidden; }

// As CUPTI does. Its callback counts the events of domain 2, and any other as a thousand.
EXPORT int standin_start_profiler(int* count) {
  U32 handle = 0;
  const auto on_event = [](void* data, U32 domain, U32, const void*) {
    *static_cast<int*>(data) += domain == 2 ? 1 : 1000;
  };
  const int result = table.subscribe_named(&handle, on_event, count, "profiler", nullptr, 0);
  return result != 0 ? result : table.enable(1, handle, 2, 1) + table.enable(1, handle, 1, 4);
}
