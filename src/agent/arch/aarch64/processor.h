#pragma once

#include <elf.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

// The x86-64 header says what each of these means.
namespace warpsight::agent::arch {

constexpr unsigned kDwarfFramePointer = 29;
constexpr unsigned kDwarfStackPointer = 31;
constexpr unsigned kDwarfReturnAddress = 30;

constexpr bool kHasLinkRegister = true;
constexpr unsigned kSavedFramePointerBits = 13;

constexpr std::size_t kContextInSignalFrame = sizeof(siginfo_t);
constexpr std::size_t kSavedInstruction = offsetof(ucontext_t, uc_mcontext.pc);
constexpr std::size_t kSavedStackPointer = offsetof(ucontext_t, uc_mcontext.sp);
constexpr std::size_t kSavedFramePointer = offsetof(ucontext_t, uc_mcontext.regs[29]);
constexpr std::size_t kSavedLinkRegister = offsetof(ucontext_t, uc_mcontext.regs[30]);

constexpr std::size_t kLargestPage = 65536;
constexpr std::size_t kIdInPthread = 208;
constexpr const char* kOldestGlibc = "GLIBC_2.17";

// Pointer authentication keeps a signature in the high bits.
constexpr std::uint64_t return_address_in(std::uint64_t word) { return word << 16 >> 16; }

constexpr bool is_import(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
}

inline void pause_in_spin_loop() { asm volatile("yield"); }

}  // namespace warpsight::agent::arch
