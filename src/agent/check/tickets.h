#pragma once

#include "agent/check/instruments.h"
#include "agent/protocol/checks.h"

// The looks at GPU memory that are under way. Each has a ticket, for which the GPU leaves a tally in the host's memory.
// No thread waits for one: the program's threads pick them up, in order, as they pass through the agent.
namespace warpsight::agent {

struct Ticket {
  protocol::CheckedMemory memory;
  bool is_first = false;      // It comes before the launch, and a later one of the inspection follows it up.
  std::uint64_t earlier = 0;  // The ticket with the same memory's last tally, or 0.
  bool is_unchanged = false;  // The launch only reads it, so the earlier tally holds, and it gets none of its own.
};

// The tickets that one launch or one free takes. They are judged together, once all have their tallies.
struct Inspection {
  void (*judge)(const Inspection&);
  protocol::FindingRecord finding;  // As far as it is known beforehand.
  std::uint8_t traits = 0;          // For the judge.
  const Instruments* instruments = nullptr;
  std::uint64_t first_ticket = 0;
  std::uint32_t ticket_count = 0;
  mutable bool awaits_launch = false;  // Until note_launched, its `finding` is still being written.

  const Ticket& ticket(std::uint64_t number) const;
  // All zeros for ticket 0.
  protocol::Tally tally(std::uint64_t number) const;
};

// Null if too many are under way. The caller must launch a kernel for each ticket that needs a tally, and the result is
// its own until then. A ticket that follows up a first one gets that as its earlier.
Inspection* begin_inspection(Inspection inspection, std::span<const Ticket> tickets);

void note_launched(Inspection& inspection);

// False if that ticket's tally could be overwritten before a new inspection has been judged.
bool is_recent(std::uint64_t ticket);

// Judges those that are complete, unless another thread is at it.
void judge_inspections();

// Waits for that thread too.
void judge_all_inspections();

// While it lives, nothing is judged. For the end of a context, which takes its tallies with it.
class JudgingPause {
 public:
  JudgingPause();
  JudgingPause(const JudgingPause&) = delete;
  JudgingPause& operator=(const JudgingPause&) = delete;
  ~JudgingPause();
};

void drop_inspections(Address context);

}  // namespace warpsight::agent
