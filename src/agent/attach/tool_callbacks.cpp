#include "agent/attach/tool_callbacks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "agent/intercept/driver.h"
#include "agent/protocol/tool_table.h"
#include "agent/support/log.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

using protocol::ToolCallback;
using protocol::ToolEvent;
using protocol::ToolTable;
using U32 = std::uint32_t;

constexpr U32 kDriversHandle = 1;  // The only one that the driver gives out. The program's tool gets it too.
constexpr U32 kDebuggersHandle = 2;
constexpr U32 kDomains = 64;
constexpr U32 kIds = 2048;
constexpr U32 kFeatures = 32;

// A subscription turns off some features of the driver, such as lazy loading, until the tool allows them.
enum class Feature : std::uint8_t { kUnsaid, kAllowed, kForbidden };

struct Subscriber {
  std::atomic<ToolCallback> callback = nullptr;
  std::atomic<void*> data = nullptr;
  std::array<std::atomic<std::uint64_t>, kDomains * kIds / 64> wanted{};
  std::array<Feature, kFeatures> features{};

  bool wants(U32 domain, U32 id) const {
    return domain < kDomains && id < kIds && (wanted[((domain * kIds) + id) / 64] >> (id % 64) & 1) != 0;
  }

  void want(U32 domain, U32 id, bool is_wanted) {
    if (domain < kDomains && id < kIds && wants(domain, id) != is_wanted)
      wanted[((domain * kIds) + id) / 64] ^= std::uint64_t{1} << (id % 64);
  }

  void want_domain(U32 domain, bool is_wanted) {
    for (U32 word = 0; domain < kDomains && word < kIds / 64; word++)
      wanted[(domain * kIds / 64) + word] = is_wanted ? ~std::uint64_t{0} : 0;
  }

  void start(ToolCallback new_callback, void* new_data) {
    for (U32 domain = 0; domain < kDomains; domain++) want_domain(domain, false);
    features = {};
    data = new_data;
    callback = new_callback;
  }
};

constinit Mutex mutex;
constinit ToolTable real{};
constinit Subscriber tool;
constinit Subscriber debugger;
constinit std::atomic<bool> is_debuggers_turn = false;
constinit std::atomic<bool> was_shared = false;
constinit bool has_place = false;
constinit std::array<bool, kFeatures> allowed_in_driver{};
// During the replay for the debugger, and inside the debugger's callback.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool works_for_debugger = false;

// Until the place has been shared, the driver alone decides what is called, as it does without the agent.
void call(const Subscriber& one, ToolEvent event, const void* parameters) {
  const ToolCallback callback = one.callback;
  if (callback != nullptr && (!was_shared || one.wants(event.domain, event.id)))
    callback(one.data, event.domain, event.id, parameters);
}

// What happens only for the debugger is kept from the tool. CUPTI would take a replayed context for a new one and wait
// for its work, so the attach to a hung or faulted GPU would never complete.
void dispatch(void*, U32 domain, U32 id, const void* parameters) {
  const ToolEvent event{domain, id};
  if (!is_debuggers_turn) return call(tool, event, parameters);
  const bool is_private = works_for_debugger || event == protocol::kReplayBegins;
  const bool is_repeated = event == protocol::kDriverStarted && is_driver_ready();
  if (!is_private && !is_repeated) call(tool, event, parameters);
  works_for_debugger = true;
  if (is_debuggers_turn) call(debugger, event, parameters);
  works_for_debugger = is_private && event != protocol::kReplayEnds;
}

bool is_wanted(U32 domain, U32 id) {
  return (tool.callback != nullptr && tool.wants(domain, id)) || (is_debuggers_turn && debugger.wants(domain, id));
}

bool is_allowed(U32 feature) {
  const Feature debuggers = is_debuggers_turn ? debugger.features[feature] : Feature::kAllowed;
  if (tool.callback == nullptr) return debuggers == Feature::kAllowed;
  return tool.features[feature] == Feature::kAllowed && debuggers != Feature::kForbidden;
}

// The driver refuses the first id past a domain's last.
void update_domain(U32 domain) {
  for (U32 id = 0; has_place && id < kIds; id++) {
    if (real.enable(is_wanted(domain, id) ? 1 : 0, kDriversHandle, domain, id) != kSuccess) return;
  }
}

void update_features() {
  for (U32 feature = 0; has_place && feature < kFeatures; feature++) {
    const bool allowed = is_allowed(feature);
    if (std::exchange(allowed_in_driver[feature], allowed) != allowed)
      real.allow_feature(allowed ? 1 : 0, kDriversHandle, feature);
  }
}

// After one of the two has come or gone.
void update_all() {
  if (!has_place) return;
  was_shared = tool.callback != nullptr && (was_shared || is_debuggers_turn);
  for (U32 domain = 0; domain < kDomains; domain++) update_domain(domain);
  update_features();
  if (tool.callback != nullptr || is_debuggers_turn) return;
  real.unsubscribe(kDriversHandle);
  has_place = false;
}

template <typename Subscribe>
DriverResult take_place(Subscribe subscribe) {
  if (has_place) return kSuccess;
  U32 handle = 0;
  const DriverResult result = subscribe(&handle);
  has_place = result == kSuccess;
  allowed_in_driver = {};
  return result;
}

bool is_debuggers(ToolCallback callback) {
  const auto object = LoadedObject::containing(reinterpret_cast<void*>(callback));
  return is_debuggers_turn && object && is_debugger_file(object->name());
}

// `subscribe` makes the caller's own call, for the given handle and for `dispatch`.
template <typename Subscribe>
DriverResult add_subscriber(U32* handle, ToolCallback callback, void* data, Subscribe subscribe) {
  const bool is_debugger = is_debuggers(callback);
  const std::scoped_lock lock(mutex);
  Subscriber& subscriber = is_debugger ? debugger : tool;
  if (handle == nullptr || subscriber.callback != nullptr) return subscribe(handle);  // The driver refuses.
  if (const DriverResult result = take_place(subscribe); result != kSuccess) return result;
  subscriber.start(callback, data);
  *handle = is_debugger ? kDebuggersHandle : kDriversHandle;
  update_all();
  return kSuccess;
}

DriverResult subscribe(U32* handle, ToolCallback callback, void* data) {
  return add_subscriber(handle, callback, data, [](U32* given) { return real.subscribe(given, dispatch, nullptr); });
}

DriverResult subscribe_named(U32* handle, ToolCallback callback, void* data, const char* name, char* holder,
                             std::size_t size) {
  return add_subscriber(handle, callback, data,
                        [&](U32* given) { return real.subscribe_named(given, dispatch, nullptr, name, holder, size); });
}

// Null for a tool that has subscribed past the agent.
Subscriber* owner_of(U32 handle) {
  Subscriber* owner = handle == kDebuggersHandle ? &debugger : handle == kDriversHandle ? &tool : nullptr;
  return owner != nullptr && owner->callback != nullptr ? owner : nullptr;
}

DriverResult unsubscribe(U32 handle) {
  const std::scoped_lock lock(mutex);
  Subscriber* owner = owner_of(handle);
  if (owner == nullptr) return real.unsubscribe(handle);
  owner->callback = nullptr;
  update_all();
  return kSuccess;
}

DriverResult enable(U32 is_on, U32 handle, U32 domain, U32 id) {
  const std::scoped_lock lock(mutex);
  Subscriber* owner = owner_of(handle);
  if (owner == nullptr) return real.enable(is_on, handle, domain, id);
  owner->want(domain, id, is_on != 0);
  return has_place ? real.enable(is_wanted(domain, id) ? 1 : 0, kDriversHandle, domain, id) : kSuccess;
}

DriverResult enable_domain(U32 is_on, U32 handle, U32 domain) {
  const std::scoped_lock lock(mutex);
  Subscriber* owner = owner_of(handle);
  if (owner == nullptr) return real.enable_domain(is_on, handle, domain);
  owner->want_domain(domain, is_on != 0);
  update_domain(domain);
  return kSuccess;
}

DriverResult enable_all(U32 is_on, U32 handle) {
  const std::scoped_lock lock(mutex);
  if (owner_of(handle) == nullptr) return real.enable_all(is_on, handle);
  for (U32 domain = 1; domain < kDomains; domain++) enable_domain(is_on, handle, domain);
  return kSuccess;
}

// Forbidding a feature waits for every context's calls, even if it is forbidden already. So that is done only for a
// caller who asks for it, and without the mutex, which those calls' callbacks may need.
DriverResult allow_feature(U32 is_on, U32 handle, U32 feature) {
  if (const std::scoped_lock lock(mutex); owner_of(handle) != nullptr && feature < kFeatures) {
    owner_of(handle)->features[feature] = is_on != 0 ? Feature::kAllowed : Feature::kForbidden;
    if (!has_place || (is_on != 0 && !is_allowed(feature))) return kSuccess;
    allowed_in_driver[feature] = is_on != 0;
    handle = kDriversHandle;
  }
  return real.allow_feature(is_on, handle, feature);
}

}  // namespace

void share_tool_callbacks() {
  static constinit std::atomic<bool> has_begun = false;
  const std::optional<LoadedObject> driver = driver_object();
  ToolTable* table = nullptr;
  if (has_begun || !driver || call_driver("cuGetExportTable", &table, &protocol::kToolTableId) != kSuccess ||
      has_begun.exchange(true))
    return;
  // A longer table may have a way to subscribe that the agent would not see.
  if (table->size < offsetof(ToolTable, subscribe_named) || table->size > sizeof(ToolTable))
    return write_log(LogLevel::kInfo, "this driver's callbacks cannot be shared with a profiler");
  std::copy_n(reinterpret_cast<const char*>(table), table->size, reinterpret_cast<char*>(&real));
  const auto replace = [&driver]<typename Function>(Function& entry, Function replacement) {
    driver->overwrite(reinterpret_cast<void**>(&entry), reinterpret_cast<void*>(replacement));
  };
  replace(table->unsubscribe, unsubscribe);
  replace(table->enable, enable);
  replace(table->enable_domain, enable_domain);
  replace(table->enable_all, enable_all);
  replace(table->allow_feature, allow_feature);
  replace(table->subscribe, subscribe);
  if (real.subscribe_named != nullptr) replace(table->subscribe_named, subscribe_named);
}

bool begin_debugger_callbacks() {
  share_tool_callbacks();
  const std::scoped_lock lock(mutex);
  if (real.size == 0) return true;
  if (take_place([](U32* handle) { return real.subscribe(handle, dispatch, nullptr); }) != kSuccess) return false;
  is_debuggers_turn = true;
  update_all();
  return true;
}

void end_debugger_callbacks() {
  if (!is_debuggers_turn) return;
  // The library ends its detach in the next callback, whatever the call. That must not wait for the next attach.
  int devices = 0;
  call_driver("cuDeviceGetCount", &devices);
  const std::scoped_lock lock(mutex);
  is_debuggers_turn = false;
  update_all();
}

}  // namespace warpsight::agent
