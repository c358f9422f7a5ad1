#include "agent/intercept/lookups.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "agent/attach/context_gate.h"
#include "agent/check/replaced_calls.h"
#include "agent/faults/error_codes.h"
#include "agent/faults/wait_guard.h"
#include "agent/intercept/contexts.h"
#include "agent/intercept/dispatch_table.h"
#include "agent/intercept/driver.h"
#include "agent/lifecycle.h"
#include "agent/recorder/work_calls.h"

namespace warpsight::agent {
namespace {

#define PARAMETERS                                                                                              \
  Address a, Address b, Address c, Address d, Address e, Address f, Address g, Address h, Address i, Address j, \
      Address k
#define ARGUMENTS {a, b, c, d, e, f, g, h, i, j, k}, address_of(__builtin_frame_address(0))

using Wrapper = DriverResult (*)(PARAMETERS);

void* wrap(const char* name, Variant variant, void* function);

constexpr bool is_launch(Role role) { return role == Role::kLaunch || role == Role::kLaunchWithConfig; }

void wrap_looked_up(const DriverCall& call) {
  constexpr Address kPerThreadFlag = 2;
  Variant variant = variant_of(pointer_to<const char>(call[0]));
  variant.is_per_thread |= (call[3] & kPerThreadFlag) != 0;
  if (variant.wrapped != nullptr)
    variant.is_v2 |= static_cast<int>(call[2]) >= first_version_of_v2(variant.wrapped->role);
  void*& function = *pointer_to<void*>(call[1]);
  function = wrap(pointer_to<const char>(call[0]), variant, function);
}

[[gnu::noinline]] DriverResult make_call(Variant variant, void* real, const DriverCall::Arguments& arguments,
                                         Address frame) {
  const Role role = variant.wrapped->role;
  if (role == Role::kInit) before_cuda_starts();
  const DriverCall call(variant.wrapped->name, real, arguments, frame);
  std::optional<ContextChange> change;
  const bool may_destroy = role == Role::kDestroyContext || role == Role::kReleaseDevice;
  if (may_destroy || role == Role::kRetainContext || role == Role::kCreateContext) change.emplace(may_destroy);
  const DriverResult result = follow_call(call, variant);
  change.reset();
  if (result != kSuccess && role == Role::kInit) after_cuda_failed_to_start();
  if (result != kSuccess) return warpsight_pass_to_program(result);
  switch (role) {
    case Role::kInit: after_cuda_started(); break;
    case Role::kLookUp: wrap_looked_up(call); break;
    case Role::kRetainContext: remember_primary_context(pointer_to(call.output(0)), static_cast<int>(call[1])); break;
    case Role::kCreateContext: remember_current_context(pointer_to(call.output(0))); break;
    case Role::kCreateGreenContext: note_unseen_context(); break;
    default: break;
  }
  return result;
}

[[gnu::noinline]] DriverResult forward(Variant variant, void* real, const DriverCall::Arguments& arguments,
                                       Address frame) {
  if (is_internal_call(frame)) return DriverCall::forward(real, arguments);
  if (!is_launch(variant.wrapped->role)) return make_call(variant, real, arguments, frame);
  const DriverResult result = follow_launch(variant, real, arguments, frame);
  return result == kSuccess ? result : warpsight_pass_to_program(result);
}

// An empty launch is so short that each page of the agent which it touches shows. So this is part of the wrapper.
[[gnu::always_inline]] inline DriverResult forward_launch(const Variant& variant, bool has_config, void* real,
                                                          PARAMETERS) {
  CallingThread* thread = this_thread;
  if (thread == nullptr || a == 0 ||
      !thread->tally.count(named_stream(has_config ? pointer_to<LaunchConfig>(a)->stream : i, variant),
                           has_config ? b : a)) [[unlikely]]
    return forward(variant, real, ARGUMENTS);
  const DriverResult result = reinterpret_cast<Wrapper>(real)(a, b, c, d, e, f, g, h, i, j, k);
  return result == kSuccess ? result : warpsight_pass_to_program(result);
}

// One name can stand for several functions (versions, per-thread-stream twins), and each needs a wrapper of its own.
struct Slot {
  std::atomic<void*> real = nullptr;
  std::atomic<bool> is_ready = false;
  bool has_config = false;
  Variant variant;
};
constinit std::array<Slot, 512> slots;
constinit std::array<Slot, 12> launch_slots;

template <std::size_t Index>
DriverResult slot_wrapper(PARAMETERS) {
  return forward(slots[Index].variant, slots[Index].real, ARGUMENTS);
}

template <std::size_t Index>
[[gnu::hot]] DriverResult launch_wrapper(PARAMETERS) {
  const Slot& slot = launch_slots[Index];
  return forward_launch(slot.variant, slot.has_config, slot.real, a, b, c, d, e, f, g, h, i, j, k);
}

constexpr auto kWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{slot_wrapper<Index>...};
}(std::make_index_sequence<slots.size()>());

constexpr auto kLaunchWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{launch_wrapper<Index>...};
}(std::make_index_sequence<launch_slots.size()>());

void* wrap_in(std::span<Slot> places, std::span<const Wrapper> wrappers, Variant variant, void* function) {
  for (std::size_t index = 0; index < places.size(); index++) {
    Slot& slot = places[index];
    if (void* owner = nullptr; slot.real.compare_exchange_strong(owner, function)) {
      slot.variant = variant;
      slot.has_config = variant.wrapped->role == Role::kLaunchWithConfig;
      slot.is_ready = true;
    }
    if (slot.real != function) continue;
    while (!slot.is_ready) nap();
    return reinterpret_cast<void*>(wrappers[index]);
  }
  return function;
}

void* wrap(const char* name, Variant variant, void* function) {
  if (function == nullptr || is_agents_own(function) || is_switched_off()) return function;
  // A runtime asks for the context at every launch, and that call never gives a context's error.
  if (has_base_name(name, "cuCtxGetCurrent")) return function;
  if (variant.wrapped == nullptr) {
    void* replacement = replacement_of(name);
    return replacement != nullptr ? replacement : with_checked_result(function);
  }
  return is_launch(variant.wrapped->role) ? wrap_in(launch_slots, kLaunchWrappers, variant, function)
                                          : wrap_in(slots, kWrappers, variant, function);
}

[[gnu::noinline]] DriverResult call_linked(std::atomic<void*>& real, const char* name, Variant variant,
                                           const DriverCall::Arguments& arguments, Address frame) {
  if (real == nullptr) real = real_dlsym()(RTLD_NEXT, name);
  if (real == nullptr) real = driver_symbol(name);
  return real == nullptr ? kNoDevice : forward(variant, real, arguments, frame);
}

}  // namespace

void* wrap_driver_function(const char* name, void* function) {
  const Variant variant = variant_of(name);
  // Other libraries have such names too, as cuFileRead, with results of other kinds.
  const auto owner = variant.wrapped == nullptr ? LoadedObject::containing(function) : std::nullopt;
  return variant.wrapped != nullptr || (owner && is_driver_file(owner->name())) ? wrap(name, variant, function)
                                                                                : function;
}

#define EXPORT(name)                                                                                                   \
  extern "C" [[gnu::visibility("default")]] DriverResult name(PARAMETERS) {                                            \
    static constinit std::atomic<void*> real = nullptr;                                                                \
    constexpr Variant kVariant = variant_of(#name);                                                                    \
    if (is_launch(kVariant.wrapped->role) && real != nullptr)                                                          \
      return forward_launch(kVariant, kVariant.wrapped->role == Role::kLaunchWithConfig, real, a, b, c, d, e, f, g, h, \
                            i, j, k);                                                                                  \
    return call_linked(real, #name, kVariant, ARGUMENTS);                                                              \
  }
#define EXPORT_1(name, suffix, ...) EXPORT(name##suffix) __VA_OPT__(EXPORT_2(name, __VA_ARGS__))
#define EXPORT_2(name, suffix, ...) EXPORT(name##suffix) __VA_OPT__(EXPORT_3(name, __VA_ARGS__))
#define EXPORT_3(name, suffix) EXPORT(name##suffix)
#define EXPORT_ROW(name, role, stream, ...) EXPORT(name) __VA_OPT__(EXPORT_1(name, __VA_ARGS__))
WARPSIGHT_WRAPPED_CALLS(EXPORT_ROW)

// AddressSanitizer refuses to start behind another preloaded library unless it is told that this is intended.
extern "C" [[gnu::visibility("default")]] const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "verify_asan_link_order=0";
}

}  // namespace warpsight::agent
