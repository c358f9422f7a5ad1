#include "agent/faults/error_codes.h"

#include <array>
#include <atomic>

#include "agent/intercept/loaded_object.h"
#include "agent/intercept/wrapped_calls.h"

namespace warpsight::agent {
namespace {

constexpr DriverResult kLaunchFailed = 719;
constexpr DriverResult kIllegalInstruction = 715;  // What a jump to an unmapped address turns into.
constinit std::atomic<DriverResult> expected = kSuccess;

}  // namespace

// These two numbers stand in the assembly too.
constexpr std::size_t kThunks = 2048;
constexpr std::size_t kThunkSize = 16;

extern "C" {
[[gnu::used]] constinit std::array<std::atomic<void*>, kThunks> warpsight_thunk_targets{};
[[gnu::visibility("hidden")]] extern char warpsight_thunks[];  // NOLINT(modernize-avoid-c-arrays)
}

// A thunk does not know its function's parameters. It leaves all registers alone, and copies 10 words of the stack,
// which makes room for 16 arguments: the driver's longest list has 14.
asm(R"(
  .pushsection .text
  .balign 16
  .globl warpsight_thunks
  .hidden warpsight_thunks
warpsight_thunks:
  .cfi_startproc
  .set thunk_number, 0
  .rept 2048
  endbr64
  mov warpsight_thunk_targets + 8 * thunk_number(%rip), %r11
  jmp 1f
  .balign 16
  .set thunk_number, thunk_number + 1
  .endr
1:
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .rept 10
  push 88(%rsp)
  .endr
  call *%r11
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  test %eax, %eax
  jnz 2f
  ret
2:
  mov %eax, %edi
  jmp warpsight_pass_to_program
  .cfi_endproc
  .popsection
)");

void expect_error(DriverResult code) { expected = code; }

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
