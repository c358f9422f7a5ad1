#include "agent/lookups.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/error_codes.h"
#include "agent/lifecycle.h"
#include "agent/wait_guard.h"
#include "agent/work_calls.h"

namespace warpsight::agent {
namespace {

#define PARAMETERS                                                                                              \
  Address a, Address b, Address c, Address d, Address e, Address f, Address g, Address h, Address i, Address j, \
      Address k
#define ARGUMENTS {a, b, c, d, e, f, g, h, i, j, k}, address_of(__builtin_frame_address(0))

void* wrap(Variant variant, void* function);

bool is_launch(Role role) { return role == Role::kLaunch || role == Role::kLaunchWithConfig; }

void wrap_looked_up(const DriverCall& call) {
  constexpr Address kPerThreadFlag = 2;
  Variant variant = variant_of(pointer_to<const char>(call[0]));
  variant.is_per_thread |= (call[3] & kPerThreadFlag) != 0;
  if (variant.wrapped != nullptr)
    variant.is_v2 |= static_cast<int>(call[2]) >= first_version_of_v2(variant.wrapped->role);
  void*& function = *pointer_to<void*>(call[1]);
  function = wrap(variant, function);
}

[[gnu::noinline]] DriverResult make_call(Variant variant, void* real, const DriverCall::Arguments& arguments,
                                         Address frame) {
  const Role role = variant.wrapped->role;
  if (role == Role::kInit) before_cuda_starts();
  const DriverCall call(variant.wrapped->name, real, arguments, frame);
  const DriverResult result = follow_call(call, variant);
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
  if (!is_launch(variant.wrapped->role)) return make_call(variant, real, arguments, frame);
  const DriverResult result = follow_launch(variant, real, arguments, frame);
  return result == kSuccess ? result : warpsight_pass_to_program(result);
}

// One name can stand for several functions (versions, per-thread-stream twins), and each needs a wrapper of its own.
struct Slot {
  std::atomic<void*> real = nullptr;
  std::atomic<bool> is_ready = false;
  Variant variant;
};
constexpr std::size_t kSlots = 512;
constinit std::array<Slot, kSlots> slots;

template <std::size_t Index>
DriverResult slot_wrapper(PARAMETERS) {
  return forward(slots[Index].variant, slots[Index].real, ARGUMENTS);
}

constexpr auto kWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{slot_wrapper<Index>...};
}(std::make_index_sequence<kSlots>());

void* wrap(Variant variant, void* function) {
  if (function == nullptr || is_agents_own(function) || is_switched_off()) return function;
  if (variant.wrapped == nullptr) return with_checked_result(function);
  for (std::size_t index = 0; index < kSlots; index++) {
    Slot& slot = slots[index];
    if (void* owner = nullptr; slot.real.compare_exchange_strong(owner, function)) {
      slot.variant = variant;
      slot.is_ready = true;
    }
    if (slot.real != function) continue;
    while (!slot.is_ready) nap();
    return reinterpret_cast<void*>(kWrappers[index]);
  }
  return function;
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
  return variant.wrapped != nullptr || (owner && is_driver_file(owner->name())) ? wrap(variant, function) : function;
}

#define EXPORT(name)                                                        \
  extern "C" [[gnu::visibility("default")]] DriverResult name(PARAMETERS) { \
    static constinit std::atomic<void*> real = nullptr;                     \
    constexpr Variant kVariant = variant_of(#name);                         \
    return call_linked(real, #name, kVariant, ARGUMENTS);                   \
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
