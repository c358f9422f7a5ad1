#pragma once

#include <sys/types.h>

#include <array>
#include <span>

#include "agent/support/memory.h"

// Reads the frames of CPython 3.10 to 3.14 from its memory. It takes no GIL, and calls nothing that needs one.
namespace warpsight::agent {

// Before anything else here.
void find_python();
bool has_python();
bool has_unknown_python();

struct PythonFrame {
  Address code;
  std::uint64_t offset;
  std::uint64_t key;  // Tells this place from one in other code that had the same address.
};

// The state of the calling thread, or of any; 0 if it has none.
Address own_python_thread();
Address python_thread(const MovingMemory& memory, pid_t thread);

// Fills `frames`, innermost first, and returns how many there are.
template <typename Memory>
std::size_t walk_python_stack(const Memory& memory, Address thread, std::span<PythonFrame> frames);

// Python's own limit is 1,000, unless the program raises it.
constexpr std::size_t kMostPythonFrames = 1024;

// Equal for equal stacks of the calling thread, and 0 if it has no frames.
std::uint64_t own_python_stack_key();

struct PythonPlace {
  std::uint32_t line = 0;
  std::uint32_t name_size = 0;
  std::uint32_t size = 0;
  std::array<char, 1024> text;  // The function's name, then the file's.
};

template <typename Memory>
PythonPlace describe_python_frame(const Memory& memory, const PythonFrame& frame);

}  // namespace warpsight::agent
