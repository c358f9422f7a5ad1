#pragma once

#include "agent/protocol/checks.h"
#include "agent/recorder/record_file.h"

// Has each finding reported, once for each place in the program.
namespace warpsight::agent {

struct Finding {
  protocol::FindingRecord record;
  std::array<protocol::FindingMemoryRecord, 12> memory;
  std::size_t memory_count;

  // What does not fit is left out.
  void add(const protocol::CheckedMemory& one, const protocol::Tally& tally = {}) {
    if (memory_count < memory.size()) memory[memory_count++] = {one, tally};
  }
};

// For something that is seen in the program's call of that name, made from that stack.
protocol::FindingRecord finding_in(const char* call, protocol::RecordId stack, protocol::FindingKind kind);

// Returns when the report is done, and any hold is over.
void report_finding(const Finding& finding);

std::uint32_t finding_count();

// The one that is being reported.
void write_finding(RecordFile& file);

}  // namespace warpsight::agent
