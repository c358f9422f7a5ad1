#pragma once

#include <cstdint>

// How much more of each GPU's memory the guards may take than the program would alone. The heap's lock covers all this.
namespace warpsight::agent {

class Budget {
 public:
  // `total` is the GPU's memory. Only the first call counts.
  void open(std::uint64_t total);
  bool is_open() const { return total_ != 0; }

  // Once the live blocks take half of the budget, ever fewer new ones are guarded. Chance picks them, so that a loop
  // has other ones guarded in each round, and weights that live for ever do not take it all.
  bool admits(std::uint64_t cost);

  bool has_room_for(std::uint64_t cost) const { return taken + cost <= limit_; }
  bool is_ample() const { return has_room_for(limit_ / 4); }

  // Other programs, and the driver itself, need memory that we cannot give back in time.
  bool leaves_enough(std::uint64_t free, std::uint64_t size) const { return free >= size + (total_ / 8); }

  // Nothing is guarded from now on.
  void close() { limit_ = 0; }

  std::uint64_t taken = 0;
  std::uint64_t taken_by_live_blocks = 0;

 private:
  std::uint64_t total_ = 0;
  std::uint64_t limit_ = 0;
  std::uint64_t draws_ = 0;
};

}  // namespace warpsight::agent
