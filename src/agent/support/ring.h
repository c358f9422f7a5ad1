#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace warpsight::agent {

// A ring outgrows the cache, and the next lock would wait for each line of a write to arrive.
template <typename Item>
void prefetch_for_writing(const Item& item) {
  for (std::size_t at = 0; at < sizeof item; at += 64) __builtin_prefetch(reinterpret_cast<const char*>(&item) + at, 1);
}

// The latest `Size` items.
template <typename Item, std::size_t Size>
class Ring {
 public:
  void add(const Item& item) {
    items_[count_++ % Size] = item;
    prefetch_for_writing(items_[(count_ + 1) % Size]);
  }

  bool has_dropped() const { return count_ > Size; }
  const Item& oldest() const { return items_[first() % Size]; }

  // Oldest first. What `visit` adds is not visited.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::uint64_t at = first(), end = count_; at < end; at++) visit(items_[at % Size]);
  }

 private:
  std::uint64_t first() const { return count_ - std::min(count_, Size); }

  std::uint64_t count_ = 0;
  std::array<Item, Size> items_{};
};

}  // namespace warpsight::agent
