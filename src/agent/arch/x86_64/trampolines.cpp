#include "agent/arch/trampolines.h"

namespace warpsight::agent {

constinit std::array<std::atomic<void*>, kThunks> warpsight_thunk_targets{};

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

// libc's dlsym looks at its return address to resolve RTLD_NEXT and RTLD_DEFAULT, so we must jump to it, not call it.
asm(R"(
  .pushsection .text
  .globl dlsym, warpsight_own_dlsym
  .hidden warpsight_own_dlsym
  .type dlsym, @function
dlsym:
warpsight_own_dlsym:
  .cfi_startproc
  endbr64
  mov (%rsp), %rdx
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

}  // namespace warpsight::agent
