#pragma once

#include "agent/support/system.h"

// Lets one thread keep the others from queueing work, while it moves or verifies the whole heap.
namespace warpsight::agent {

// Lives while a thread queues work, or changes the heap. A thread may have several.
class SharedTurn {
 public:
  SharedTurn();
  SharedTurn(const SharedTurn&) = delete;
  SharedTurn& operator=(const SharedTurn&) = delete;
  ~SharedTurn();
};

// It is false if the other threads have not let go in time, as one may be blocked in the driver.
class SoleTurn {
 public:
  explicit SoleTurn(Milliseconds timeout);
  SoleTurn(const SoleTurn&) = delete;
  SoleTurn& operator=(const SoleTurn&) = delete;
  ~SoleTurn();

  explicit operator bool() const { return has_come_; }

 private:
  bool has_come_;
};

}  // namespace warpsight::agent
