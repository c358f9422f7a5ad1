#pragma once

#include <array>
#include <optional>

#include "os/process/loaded_object.h"

// Walks a host stack by .eh_frame, which x86-64 code has even when it is stripped. libdw's unwinder does not fit: where
// the data is missing it follows frame pointers, and a thread may be borrowed only if its stack is known for certain.
namespace warpsight {

// By DWARF's numbers. Null where the value is lost.
struct HostRegisters {
  static constexpr std::size_t kStackPointer = 7;
  static constexpr std::size_t kProgramCounter = 16;
  std::array<std::optional<std::uint64_t>, 17> values;

  // Fails if it is lost.
  std::uint64_t operator[](std::uint64_t number) const;
};

struct UnwindStep {
  std::uint64_t function = 0;  // Where the code with this frame starts.
  bool is_signal_frame = false;
  std::optional<HostRegisters> caller;  // Null in the thread's first frame, and in a signal's.
};

// `table` is the .eh_frame_hdr of the object that holds `pc`. Fails wherever it would have to guess.
UnwindStep unwind_step(const ReadMemory& read, std::uint64_t table, std::uint64_t pc, const HostRegisters& registers);

}  // namespace warpsight
