#pragma once

#include "core/analysis/findings.h"
#include "core/analysis/teams.h"

namespace warpsight {

// Works out why the GPU's work does not end, from one look at it or from two.
class HangAnalysis {
 public:
  // The first look. It reads a few registers and words of memory.
  HangAnalysis(Inspect& target, const Census& census, CodeMap& code);

  // `run_briefly` lets the GPUs run and stops them again, or returns false. The first look's devices must stay valid.
  template <typename Run>
  void look_again(const Run& run_briefly) {
    const Traces before = read_traces();
    if (run_briefly()) compare(before);
  }

  // Everything but the sentence and its place. Needs the target no more.
  Verdict verdict() const;

 private:
  struct Gathered {
    Party party;
    const TeamMember* first;
    std::optional<MemoryRange> watched;
  };
  // What changes when a waiting thread gets anywhere: its registers, and the memory that it watches.
  using Traces = std::vector<std::optional<Bytes>>;

  std::optional<std::uint32_t> read_word(const LaneGroup& lane_group, const WordSource& word) const;
  std::vector<Gathered> gather(const std::vector<TeamMember>& members) const;
  void read_watched(Gathered& gathered) const;
  Traces read_traces() const;
  void compare(const Traces& before);
  VerdictKind kind() const;
  std::vector<Party> with_frames(const std::vector<const Gathered*>& chosen) const;

  Inspect& target_;
  CodeMap& code_;
  std::set<std::pair<GridId, Dim3>> first_blocks_;
  Team team_;
  std::vector<Gathered> gathered_;
  std::vector<Gathered> others_;
  std::uint32_t looks_ = 1;
  bool have_blocks_changed_ = false;
  bool have_waiters_moved_ = false;
};

}  // namespace warpsight
