#include "agent/arch/trampolines.h"

namespace warpsight::agent {

constinit std::array<std::atomic<void*>, kThunks> warpsight_thunk_targets{};

// A thunk does not know its function's parameters. It leaves all registers alone, and copies 8 words of the stack,
// which makes room for 16 arguments: the driver's longest list has 14. "hint 34" is bti c.
asm(R"(
  .pushsection .text
  .balign 16
  .globl warpsight_thunks
  .hidden warpsight_thunks
warpsight_thunks:
  .cfi_startproc
  .set thunk_number, 0
  .rept 2048
  hint 34
  adrp x16, warpsight_thunk_targets + 8 * thunk_number
  ldr x16, [x16, :lo12:warpsight_thunk_targets + 8 * thunk_number]
  b 1f
  .set thunk_number, thunk_number + 1
  .endr
1:
  sub sp, sp, 80
  .cfi_def_cfa_offset 80
  stp x29, x30, [sp, 64]
  .cfi_offset 29, -16
  .cfi_offset 30, -8
  add x29, sp, 64
  .irp place, 0, 16, 32, 48
  ldp x9, x10, [sp, 80 + \place]
  stp x9, x10, [sp, \place]
  .endr
  blr x16
  ldp x29, x30, [sp, 64]
  add sp, sp, 80
  .cfi_restore 29
  .cfi_restore 30
  .cfi_def_cfa_offset 0
  cbnz w0, 2f
  ret
2:
  b warpsight_pass_to_program
  .cfi_endproc
  .popsection
)");

// libc's dlsym looks at its return address to resolve RTLD_NEXT and RTLD_DEFAULT, so we must jump to it, not call it.
asm(R"(
  .pushsection .text
  .balign 4
  .globl dlsym, warpsight_own_dlsym
  .hidden warpsight_own_dlsym
  .type dlsym, %function
dlsym:
warpsight_own_dlsym:
  .cfi_startproc
  hint 34
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset 29, -32
  .cfi_offset 30, -24
  mov x29, sp
  stp x0, x1, [sp, 16]
  mov x2, x30
  bl warpsight_choose_dlsym
  mov x16, x0
  ldp x0, x1, [sp, 16]
  ldp x29, x30, [sp], 32
  .cfi_restore 29
  .cfi_restore 30
  .cfi_def_cfa_offset 0
  br x16
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");

}  // namespace warpsight::agent
