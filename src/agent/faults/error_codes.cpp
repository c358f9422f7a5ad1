#include "agent/faults/error_codes.h"

#include <atomic>

#include "agent/arch/trampolines.h"
#include "agent/intercept/loaded_object.h"
#include "agent/intercept/wrapped_calls.h"

namespace warpsight::agent {
namespace {

constexpr DriverResult kLaunchFailed = 719;
constexpr DriverResult kIllegalInstruction = 715;  // What a jump to an unmapped address turns into.
constinit std::atomic<DriverResult> expected = kSuccess;

}  // namespace

void expect_error(DriverResult code) { expected = code; }

void expect_error_unless_known(DriverResult code) {
  DriverResult unknown = kSuccess;
  expected.compare_exchange_strong(unknown, code);
}

DriverResult translated(DriverResult result) {
  const DriverResult code = expected;
  return (result == kLaunchFailed || result == kIllegalInstruction) && code != kSuccess ? code : result;
}

void* with_checked_result(void* function) {
  for (std::size_t index = 0; index < kThunks; index++) {
    std::atomic<void*>& target = warpsight_thunk_targets[index];
    void* owner = target;
    if (owner == nullptr && target.compare_exchange_strong(owner, function)) owner = function;
    if (owner == function) return &warpsight_thunks[index * kThunkSize];
  }
  return function;
}

void extend_translation_to_linked_calls() {
  const std::optional<LoadedObject> driver = driver_object();
  if (expected == kSuccess || !driver) return;
  LoadedObject::for_each([&driver](const LoadedObject& object) {
    if (object.name() == driver->name()) return;
    object.for_each_import([&](const LoadedObject::Import& import) {
      if (!is_driver_name(import.name) || variant_of(import.name).wrapped != nullptr) return;
      // A slot that the loader has not bound yet points into its own object.
      void* function = driver->find_export(import.name);
      if (function != nullptr && (*import.slot == function || object.contains(*import.slot)) &&
          object.find_export(import.name) == nullptr)
        object.overwrite(import.slot, with_checked_result(function));
    });
  });
}

}  // namespace warpsight::agent
