#pragma once

#include <elf.h>
#include <ucontext.h>

#include <cstddef>

// The facts of x86-64 and its ABI that the agent relies on.
namespace warpsight::agent::arch {

// Register numbers in call frame information.
constexpr unsigned kDwarfFramePointer = 6;
constexpr unsigned kDwarfStackPointer = 7;
constexpr unsigned kDwarfReturnAddress = 16;

// Where a signal handler's ucontext_t keeps the interrupted registers.
constexpr std::size_t kSavedInstruction = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
constexpr std::size_t kSavedStackPointer = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);
constexpr std::size_t kSavedFramePointer = offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP]);

// The first glibc of this architecture, whose dlsym every later one still exports.
constexpr const char* kOldestGlibc = "GLIBC_2.2.5";

// True for a relocation that fills a place of the global offset table with a symbol's address.
constexpr bool is_import(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

inline void pause_in_spin_loop() { __builtin_ia32_pause(); }

}  // namespace warpsight::agent::arch
