// Puts wrappers around the few driver calls that the agent must see, however the program finds them: by dlsym, by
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
#include "agent/wait_guard.h"

namespace warpsight::agent {
namespace {

// Every wrapped call has at most six integer arguments, so one signature forwards them all.
using Word = void*;
using DriverCall = DriverResult (*)(Word, Word, Word, Word, Word, Word);

enum class Role : std::uint8_t { kNone, kInit, kLookUp, kRetainContext, kCreateContext, kDestroyContext, kWait };

struct Wrapped {
  const char* name;  // Without a suffix such as "_v2" or "_ptsz".
  Role role;
};

constexpr std::array kWrapped{
    Wrapped{"cuInit", Role::kInit},
    Wrapped{"cuGetProcAddress", Role::kLookUp},
    Wrapped{"cuDevicePrimaryCtxRetain", Role::kRetainContext},
    Wrapped{"cuCtxCreate", Role::kCreateContext},
    Wrapped{"cuCtxDestroy", Role::kDestroyContext},
    Wrapped{"cuCtxSynchronize", Role::kWait},
    Wrapped{"cuStreamSynchronize", Role::kWait},
    Wrapped{"cuStreamQuery", Role::kWait},
    Wrapped{"cuEventSynchronize", Role::kWait},
    Wrapped{"cuEventQuery", Role::kWait},
    Wrapped{"cuMemcpy", Role::kWait},
    Wrapped{"cuMemcpyAsync", Role::kWait},
    Wrapped{"cuMemcpyDtoH", Role::kWait},
    Wrapped{"cuMemcpyDtoHAsync", Role::kWait},
    Wrapped{"cuMemcpy2D", Role::kWait},
    Wrapped{"cuMemcpy2DAsync", Role::kWait},
    Wrapped{"cuMemcpy2DUnaligned", Role::kWait},
    Wrapped{"cuMemcpy3D", Role::kWait},
    Wrapped{"cuMemcpy3DAsync", Role::kWait},
};

// Not strcmp, which a sanitizer intercepts and cannot serve while it is starting.
constexpr bool has_base_name(const char* name, const char* base) {
  while (*base != 0 && *name == *base) name++, base++;
  return *base == 0 && (*name == 0 || *name == '_');
}

constexpr Role role_of(const char* name) {
  if (name[0] != 'c' || name[1] != 'u') return Role::kNone;
  for (const Wrapped& wrapped : kWrapped) {
    if (has_base_name(name, wrapped.name)) return wrapped.role;
  }
  return Role::kNone;
}

void* wrap(const char* name, void* function);

DriverResult forward(Role role, DriverCall real, Word a, Word b, Word c, Word d, Word e, Word f) {
  if (role == Role::kInit) before_cuda_starts();
  if (role == Role::kDestroyContext) forget_context(a);
  const DriverResult result = real(a, b, c, d, e, f);
  if (role == Role::kWait) return confirm_wait(result);
  if (result != kSuccess) return result;
  switch (role) {
    case Role::kInit: after_cuda_started(); break;
    case Role::kLookUp: *static_cast<void**>(b) = wrap(static_cast<const char*>(a), *static_cast<void**>(b)); break;
    case Role::kRetainContext:
      remember_context(*static_cast<void**>(a), static_cast<int>(reinterpret_cast<std::intptr_t>(b)));
      break;
    case Role::kCreateContext: remember_current_context(*static_cast<void**>(a)); break;
    default: break;
  }
  return result;
}

// One name can stand for several functions (versions, per-thread-stream twins), and each needs a wrapper of its own.
struct Slot {
  std::atomic<void*> real = nullptr;
  std::atomic<Role> role = Role::kNone;
};
constexpr std::size_t kSlots = 96;
constinit std::array<Slot, kSlots> slots;

template <std::size_t Index>
DriverResult slot_wrapper(Word a, Word b, Word c, Word d, Word e, Word f) {
  return forward(slots[Index].role, reinterpret_cast<DriverCall>(slots[Index].real.load()), a, b, c, d, e, f);
}

constexpr auto kWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<DriverCall, kSlots>{slot_wrapper<Index>...};
}(std::make_index_sequence<kSlots>());

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, etext;  // NOLINT(bugprone-reserved-identifier)

bool is_ours(const void* function) { return function >= &__ehdr_start && function < &etext; }

void* wrap(const char* name, void* function) {
  const Role role = role_of(name);
  if (role == Role::kNone || function == nullptr || is_ours(function) || is_switched_off()) return function;
  for (std::size_t index = 0; index < kSlots; index++) {
    void* owner = nullptr;
    if (!slots[index].real.compare_exchange_strong(owner, function) && owner != function) continue;
    slots[index].role = role;
    return reinterpret_cast<void*>(kWrappers[index]);
  }
  return function;
}

bool is_driver_loaded() { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

void* dlsym_of_driver_call(void* handle, const char* name) {
  void* function = real_dlsym()(handle, name);
  if (!is_ours(function)) return wrap(name, function);
  // Our exports must not make a program believe that it has the driver.
  return is_driver_loaded() ? function : real_dlsym()(RTLD_NEXT, name);
}

void* dlsym_of_injection(void* handle, const char* name) {
  if (is_active()) guard_exit();
  on_tool_library_loaded(handle);
  return real_dlsym()(handle, name);
}

DriverResult call_linked(std::atomic<void*>& real, const char* name, Role role, Word a, Word b, Word c, Word d, Word e,
                         Word f) {
  if (real == nullptr) real = real_dlsym()(RTLD_NEXT, name);
  if (real == nullptr) real = driver_symbol(name);
  return real == nullptr ? kNoDriver : forward(role, reinterpret_cast<DriverCall>(real.load()), a, b, c, d, e, f);
}

}  // namespace

extern "C" [[gnu::used]] Dlsym warpsight_choose_dlsym(void* handle, const char* name) {
  if (handle == RTLD_NEXT) return real_dlsym();
  // RTLD_DEFAULT also searches the caller's own dependencies, and finds our exports by itself.
  if (role_of(name) != Role::kNone)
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

#define EXPORT(name)                                                                                            \
  extern "C" [[gnu::visibility("default")]] DriverResult name(Word a, Word b, Word c, Word d, Word e, Word f) { \
    static constinit std::atomic<void*> real = nullptr;                                                         \
    constexpr Role kRole = role_of(#name);                                                                      \
    return call_linked(real, #name, kRole, a, b, c, d, e, f);                                                   \
  }
EXPORT(cuInit)
EXPORT(cuGetProcAddress)
EXPORT(cuGetProcAddress_v2)
EXPORT(cuDevicePrimaryCtxRetain)
EXPORT(cuCtxCreate_v2)
EXPORT(cuCtxCreate_v3)
EXPORT(cuCtxCreate_v4)
EXPORT(cuCtxDestroy_v2)
EXPORT(cuCtxSynchronize)
EXPORT(cuStreamSynchronize)
EXPORT(cuStreamSynchronize_ptsz)
EXPORT(cuStreamQuery)
EXPORT(cuStreamQuery_ptsz)
EXPORT(cuEventSynchronize)
EXPORT(cuEventQuery)
EXPORT(cuMemcpy)
EXPORT(cuMemcpy_ptds)
EXPORT(cuMemcpyDtoH_v2)
EXPORT(cuMemcpyDtoH_v2_ptds)
#undef EXPORT

// AddressSanitizer refuses to start behind another preloaded library unless it is told that this is intended.
extern "C" [[gnu::visibility("default")]] const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "verify_asan_link_order=0";
}

}  // namespace warpsight::agent
