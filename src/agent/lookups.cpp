// Puts wrappers around the driver calls that the agent must see, however the program finds them: by dlsym, by
// cuGetProcAddress as every CUDA runtime does, or by linking.
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/dump_route.h"
#include "agent/exit_guard.h"
#include "agent/lifecycle.h"
#include "agent/recording.h"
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
  variant.names_context |= static_cast<int>(call[2]) >= 13000;
  void*& function = *pointer_to<void*>(call[1]);
  function = wrap(variant, function);
}

[[gnu::noinline]] DriverResult forward(Variant variant, void* real, const DriverCall::Arguments& arguments,
                                       Address frame) {
  const Role role = variant.wrapped->role;
  if (is_launch(role)) return follow_launch(variant, real, arguments, frame);
  if (role == Role::kInit) before_cuda_starts();
  const DriverCall call(variant.wrapped->name, real, arguments, frame);
  if (role == Role::kDestroyContext) forget_context(pointer_to(call[0]));
  const DriverResult result = follow_call(call, variant);
  if (result != kSuccess) return result;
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

// One name can stand for several functions (versions, per-thread-stream twins), and each needs a wrapper of its own.
struct Slot {
  std::atomic<void*> real = nullptr;
  std::atomic<bool> is_ready = false;
  Variant variant;
};
constexpr std::size_t kSlots = 256;
constinit std::array<Slot, kSlots> slots;

template <std::size_t Index>
DriverResult slot_wrapper(PARAMETERS) {
  return forward(slots[Index].variant, slots[Index].real, ARGUMENTS);
}

constexpr auto kWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{slot_wrapper<Index>...};
}(std::make_index_sequence<kSlots>());

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, etext;  // NOLINT(bugprone-reserved-identifier)

bool is_ours(const void* function) { return function >= &__ehdr_start && function < &etext; }

void* wrap(Variant variant, void* function) {
  if (variant.wrapped == nullptr || function == nullptr || is_ours(function) || is_switched_off()) return function;
  // An empty launch is so short that even a wrapper that only passes it on shows.
  if (is_launch(variant.wrapped->role) && !may_follow_work()) return function;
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

bool is_driver_loaded() { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

void* dlsym_of_driver_call(void* handle, const char* name) {
  void* function = real_dlsym()(handle, name);
  if (!is_ours(function)) return wrap(variant_of(name), function);
  // Our exports must not make a program believe that it has the driver.
  return is_driver_loaded() ? function : real_dlsym()(RTLD_NEXT, name);
}

void* dlsym_of_injection(void* handle, const char* name) {
  if (is_active()) guard_exit();
  on_tool_library_loaded(handle);
  return real_dlsym()(handle, name);
}

[[gnu::noinline]] DriverResult call_linked(std::atomic<void*>& real, const char* name, Variant variant,
                                           const DriverCall::Arguments& arguments, Address frame) {
  if (real == nullptr) real = real_dlsym()(RTLD_NEXT, name);
  if (real == nullptr) real = driver_symbol(name);
  return real == nullptr ? kNoDriver : forward(variant, real, arguments, frame);
}

}  // namespace

extern "C" [[gnu::used]] Dlsym warpsight_choose_dlsym(void* handle, const char* name) {
  if (handle == RTLD_NEXT) return real_dlsym();
  // RTLD_DEFAULT also searches the caller's own dependencies, and finds our exports by itself.
  if (variant_of(name).wrapped != nullptr)
    return handle == RTLD_DEFAULT && is_driver_loaded() ? real_dlsym() : dlsym_of_driver_call;
  return handle != RTLD_DEFAULT && has_base_name(name, "InitializeInjection") ? dlsym_of_injection : real_dlsym();
}

// libc's dlsym looks at its return address to resolve RTLD_NEXT and RTLD_DEFAULT, so we must jump to it, not call it.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call warpsight_choose_dlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");

#define EXPORT(name)                                                         \
  extern "C" [[gnu::visibility("default")]] DriverResult name(PARAMETERS) {  \
    static constinit std::atomic<void*> real = nullptr;                      \
    constexpr Variant kVariant = variant_of(#name);                          \
    static_assert(kVariant.wrapped->stream >= -1, "it must be in kWrapped"); \
    return call_linked(real, #name, kVariant, ARGUMENTS);                    \
  }
#define EXPORT_TWINS(name, suffix) EXPORT(name) EXPORT(name##suffix)
EXPORT(cuInit)
EXPORT(cuGetProcAddress)
EXPORT(cuGetProcAddress_v2)
EXPORT(cuDevicePrimaryCtxRetain)
EXPORT(cuDevicePrimaryCtxRelease)
EXPORT(cuDevicePrimaryCtxRelease_v2)
EXPORT(cuDevicePrimaryCtxReset)
EXPORT(cuDevicePrimaryCtxReset_v2)
EXPORT(cuCtxCreate_v2)
EXPORT(cuCtxCreate_v3)
EXPORT(cuCtxCreate_v4)
EXPORT(cuCtxDestroy)
EXPORT(cuCtxDestroy_v2)
EXPORT(cuCtxSynchronize)
EXPORT(cuModuleUnload)
EXPORT(cuLibraryUnload)
EXPORT(cuStreamDestroy)
EXPORT(cuStreamDestroy_v2)
EXPORT(cuEventSynchronize)
EXPORT(cuEventQuery)
EXPORT(cuEventCreate)
EXPORT(cuGreenCtxCreate)
EXPORT(cuGraphAddKernelNode_v2)
EXPORT(cuGraphClone)
EXPORT(cuGraphInstantiateWithFlags)
EXPORT(cuGraphExecUpdate_v2)
EXPORT(cuGraphDestroy)
EXPORT(cuGraphExecDestroy)
EXPORT(cuMemAlloc_v2)
EXPORT(cuMemAllocPitch_v2)
EXPORT(cuMemAllocManaged)
EXPORT(cuMemAllocHost_v2)
EXPORT(cuMemHostAlloc)
EXPORT(cuMemMap)
EXPORT(cuMemUnmap)
EXPORT(cuMemFree_v2)
EXPORT(cuMemFreeHost)
EXPORT_TWINS(cuMemcpy, _ptds)
EXPORT_TWINS(cuMemcpyDtoH_v2, _ptds)
EXPORT_TWINS(cuMemcpyDtoD_v2, _ptds)
EXPORT_TWINS(cuMemsetD8_v2, _ptds)
EXPORT_TWINS(cuMemsetD32_v2, _ptds)
EXPORT_TWINS(cuStreamSynchronize, _ptsz)
EXPORT_TWINS(cuStreamQuery, _ptsz)
EXPORT_TWINS(cuEventRecord, _ptsz)
EXPORT_TWINS(cuMemcpyAsync, _ptsz)
EXPORT_TWINS(cuMemcpyDtoHAsync_v2, _ptsz)
EXPORT_TWINS(cuMemcpyHtoDAsync_v2, _ptsz)
EXPORT_TWINS(cuMemcpyDtoDAsync_v2, _ptsz)
EXPORT_TWINS(cuMemsetD8Async, _ptsz)
EXPORT_TWINS(cuMemsetD32Async, _ptsz)
EXPORT_TWINS(cuLaunchHostFunc, _ptsz)
EXPORT_TWINS(cuLaunchKernel, _ptsz)
EXPORT_TWINS(cuLaunchKernelEx, _ptsz)
EXPORT_TWINS(cuLaunchCooperativeKernel, _ptsz)
EXPORT_TWINS(cuGraphLaunch, _ptsz)
EXPORT_TWINS(cuStreamBeginCapture, _ptsz)
EXPORT_TWINS(cuStreamBeginCapture_v2, _ptsz)
EXPORT_TWINS(cuStreamBeginCaptureToGraph, _ptsz)
EXPORT_TWINS(cuGraphInstantiateWithParams, _ptsz)
EXPORT_TWINS(cuMemAllocAsync, _ptsz)
EXPORT_TWINS(cuMemAllocFromPoolAsync, _ptsz)
EXPORT_TWINS(cuMemFreeAsync, _ptsz)
#undef EXPORT_TWINS
#undef EXPORT

// AddressSanitizer refuses to start behind another preloaded library unless it is told that this is intended.
extern "C" [[gnu::visibility("default")]] const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "verify_asan_link_order=0";
}

}  // namespace warpsight::agent
