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

// Gathers the work on some blocks, each at most once, for one launch.
class Painter {
 public:
  static constexpr std::size_t kMostBlocks = device::BatchPaintJob().memory.size();

  Painter(const Instruments& instruments, Address stream) : instruments_(instruments), stream_(stream) {}

  // Paints a new block and its canaries.
  void paint_new(const Guarded& block);
  // Verifies the canaries, and paints the block as freed.
  void paint_freed(const Guarded& block, Occasion occasion);
  // Verifies a freed block, and paints it for the next of its size.
  void renew(const Guarded& block, Occasion occasion);
  void verify_canaries(const Guarded& block, Occasion occasion);
  void verify_freed(const Guarded& block, protocol::Pattern expected, Occasion occasion);

  // It may be paced for long. What is gathered afterwards comes later in the stream.
  void launch();

 private:
  struct Change {
    protocol::Pattern expected = protocol::Pattern::kNone;
    protocol::Pattern painted = protocol::Pattern::kNone;
  };
  void add(const Guarded& block, Change canaries, Change contents, Occasion occasion);

  const Instruments& instruments_;
  Address stream_;
  std::size_t count_ = 0;
  std::array<device::PaintedMemory, kMostBlocks> rows_;
};

}  // namespace warpsight::agent
