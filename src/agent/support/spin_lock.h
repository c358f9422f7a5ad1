#pragma once

#include <atomic>
#include <ctime>

#include "agent/arch/processor.h"

namespace warpsight::agent {

inline void sleep_microseconds(long count) {
  const timespec time{0, count * 1000};
  nanosleep(&time, nullptr);
}

// For the path of every launch, where a mutex would cost twice as much.
class SpinLock {
 public:
  bool try_lock() { return !is_taken_.exchange(true, std::memory_order_acquire); }
  void unlock() { is_taken_.store(false, std::memory_order_release); }

  void lock() {
    for (int tries = 0; !try_lock(); tries++) {
      if (tries < 100) {
        arch::pause_in_spin_loop();
      } else {
        sleep_microseconds(20);  // Its holder may need this core.
      }
    }
  }

 private:
  std::atomic<bool> is_taken_ = false;
};

}  // namespace warpsight::agent
