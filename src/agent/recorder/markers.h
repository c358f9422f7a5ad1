#pragma once

#include <cstdlib>
#include <optional>

#include "agent/intercept/driver_call.h"

namespace warpsight::agent {

// A point in a stream's work.
struct Progress {
  std::uint64_t serial = 0;
  std::uint64_t load = 0;  // How much of the launch queue all its work up to here has taken.
};

void find_marker_functions();

// Events that the agent records in one stream to learn how far it has come. They take no place in the launch queue.
class Markers {
 public:
  enum class State : std::uint8_t { kNonePending, kPending, kFailed };

  // Adds one after the work so far, in a stream that is not being captured. False if there is no room, or it fails.
  bool add(Address stream, Address context, Progress progress, std::size_t capacity);

  // Drops those up to `finished` without asking the driver.
  void drop_up_to(std::uint64_t finished_serial);

  // Asks the driver, drops those that have been reached, and moves `finished` up to them.
  State retire(Progress& finished);

  // That of the oldest which is not known to have been reached, or 0.
  std::uint64_t oldest_serial() const { return first_ < end_ ? at(first_).progress.serial : 0; }

  void destroy();

 private:
  struct Marker {
    Address event;
    Progress progress;
  };

  Marker& at(std::uint64_t index) const { return ring_[index % capacity_]; }

  Marker* ring_ = nullptr;
  std::size_t capacity_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace warpsight::agent
