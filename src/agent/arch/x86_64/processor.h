#pragma once

#include <elf.h>
#include <ucontext.h>

#include <cstddef>
#include <cstdint>

namespace warpsight::agent::arch {

// Register numbers in call frame information.
constexpr unsigned kDwarfFramePointer = 6;
constexpr unsigned kDwarfStackPointer = 7;
constexpr unsigned kDwarfReturnAddress = 16;

// A call pushes its return address. With a link register, a function saves that beside its caller's frame pointer,
// anywhere in its frame, and only if it calls others.
constexpr bool kHasLinkRegister = false;
// For the number of words from a frame's base down to its caller's frame pointer.
constexpr unsigned kSavedFramePointerBits = 6;

// Where a signal's frame has its ucontext_t, and where that keeps the interrupted registers.
constexpr std::size_t kContextInSignalFrame = 0;
constexpr std::size_t kSavedInstruction = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
constexpr std::size_t kSavedStackPointer = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);
constexpr std::size_t kSavedFramePointer = offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP]);
constexpr std::size_t kSavedLinkRegister = 0;

constexpr std::size_t kLargestPage = 4096;
// Where glibc's struct pthread keeps the thread's id.
constexpr std::size_t kIdInPthread = 720;

// The first glibc of this architecture, whose dlsym every later one still exports.
constexpr const char* kOldestGlibc = "GLIBC_2.2.5";

constexpr std::uint64_t return_address_in(std::uint64_t word) { return word; }

// True for a relocation that fills a place of the global offset table with a symbol's address.
constexpr bool is_import(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

inline void pause_in_spin_loop() { __builtin_ia32_pause(); }

}  // namespace warpsight::agent::arch
