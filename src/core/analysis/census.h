#pragma once

#include <set>

#include "core/analysis/code_map.h"

namespace warpsight {

// The lanes of one warp that are at the same instruction with the same callers.
struct Stand {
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

  const std::vector<Stand>& stands() const { return stands_; }

 private:
  void read_every_lane(Inspect& target, const std::vector<Stand>& called);
  void read_samples(Inspect& target, const std::vector<Stand>& in_one_function, std::size_t count);
  const CallChain* keep(std::optional<CallChain> chain, const Stand& stand);

  CodeMap& code_;
  std::set<CallChain> chains_;
  std::vector<Stand> stands_;
};

using StandsOfGrid = std::vector<const Stand*>;
std::vector<StandsOfGrid> stands_by_grid(const Census& census);

}  // namespace warpsight
