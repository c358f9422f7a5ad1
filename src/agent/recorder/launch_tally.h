#pragma once

#include <array>
#include <atomic>

#include "agent/support/memory.h"

namespace warpsight::agent {

// While somebody watches the streams, every launch is booked.
inline constinit std::atomic<bool> are_streams_watched = false;

// Booking a launch takes a lock and the time, which an empty launch would feel. So when only pacing needs the stream's
// state, a thread counts some small launches on one stream by itself, and books them with its next other call.
struct LaunchTally {
  Address stream = 0;
  std::uint32_t stream_number = 0;
  std::uint32_t allowed = 0;
  std::atomic<std::uint32_t> unbooked = 0;

  // For a kernel that takes one place in the queue. It has been launched on this stream, and so needs no load.
  void remember(Address kernel) { known_[place_of(kernel)] = last_ = key_of(kernel); }

  // True if the launch has been counted, and needs nothing more of the agent.
  bool count(Address on_stream, Address kernel) {
    const std::uint32_t so_far = unbooked.load(std::memory_order_relaxed);
    if (so_far >= allowed || on_stream != stream || are_streams_watched.load(std::memory_order_relaxed)) return false;
    if (last_ != key_of(kernel) && known_[place_of(kernel)] != key_of(kernel)) return false;
    unbooked.store(so_far + 1, std::memory_order_relaxed);
    return true;
  }

 private:
  Address key_of(Address kernel) const { return kernel ^ (Address{stream_number} << 48); }
  std::size_t place_of(Address kernel) const { return (key_of(kernel) * 0x9e3779b97f4a7c15) >> 57; }

  Address last_ = 0;  // It spares a loop of one kernel a line of the cache.
  std::array<Address, 128> known_{};
};

}  // namespace warpsight::agent
