#pragma once

#include "agent/check/pages.h"
#include "agent/check/tickets.h"

// The patterns in and around a guarded block, and the findings that come of their damage.
namespace warpsight::agent {

// A training step makes and frees many times the GPU's memory, and to paint all of it would take as long as the step.
// So of a larger tensor or stream-ordered block, only so much is painted, half at each end.
constexpr std::uint64_t kWhollyPainted = 4 << 20;

// A block, and where it lies.
struct Guarded {
  Pages pages;
  protocol::CheckedMemory memory;

  Address address() const { return memory.record.address; }
  std::uint64_t size() const { return memory.record.size; }
};

// The program's call in which a pattern is verified.
struct Occasion {
  const char* call;
  protocol::RecordId stack;
};

// Paints a new block and its canaries. `former` is the freed block that had these pages, or null.
void paint_new(const Instruments& instruments, Address stream, const Guarded& block, const Guarded* former,
               Occasion occasion);

// Verifies the canaries, and paints the block as freed.
void paint_freed(const Instruments& instruments, Address stream, const Guarded& block, Occasion occasion);

void verify_canaries(const Instruments& instruments, Address stream, const Guarded& block, Occasion occasion);
void verify_freed(const Instruments& instruments, Address stream, const Guarded& block, Occasion occasion);

}  // namespace warpsight::agent
