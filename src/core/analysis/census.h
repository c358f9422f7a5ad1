#pragma once

#include <set>

#include "core/analysis/code_map.h"

namespace warpsight {

// The lanes of one warp that are at the same instruction with the same callers.
struct LaneGroup {
  const Device* device = nullptr;
  const Grid* grid = nullptr;  // Null if the target does not describe it.
  const Warp* warp = nullptr;
  LaneMask lanes = 0;
  CodeAddress pc{};
  const CallChain* callers = nullptr;  // Null where they are unknown.
  bool callers_sampled = false;        // They were read from other lanes in the same function, which all agreed.
};

enum class CallerDetail : std::uint8_t { kSampledIfMany, kExact };

// Where every thread is. Taking it is the only step that needs the GPU stopped, so it reads as little as it can.
class Census {
 public:
  Census(Inspect& target, CodeMap& code, CallerDetail detail);
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;

  const std::vector<LaneGroup>& lane_groups() const { return lane_groups_; }

 private:
  void read_every_lane(Inspect& target, const std::vector<LaneGroup>& called);
  void read_samples(Inspect& target, const std::vector<LaneGroup>& in_one_function, std::size_t count);
  const CallChain* keep(std::optional<CallChain> chain, const LaneGroup& lane_group);

  CodeMap& code_;
  std::set<CallChain> chains_;
  std::vector<LaneGroup> lane_groups_;
};

using StandsOfGrid = std::vector<const LaneGroup*>;
std::vector<StandsOfGrid> lane_groups_by_grid(const Census& census);

}  // namespace warpsight
