#pragma once

#include <algorithm>
#include <array>
#include <span>

namespace warpsight::agent {

// Oldest first, and any item may leave.
template <typename Item, std::size_t Capacity>
class Queue {
 public:
  std::span<Item> items() { return std::span(items_).first(count_); }
  bool is_full() const { return count_ == Capacity; }
  void add(const Item& item) { items_[count_++] = item; }

  // `item` is one of `items()`.
  Item take(Item& item) {
    const Item taken = item;
    std::copy(&item + 1, items_.data() + count_--, &item);
    return taken;
  }

  template <typename Condition>
  void erase_if(Condition is_unwanted) {
    count_ -= std::ranges::remove_if(items(), is_unwanted).size();
  }

 private:
  std::size_t count_ = 0;
  std::array<Item, Capacity> items_{};
};

}  // namespace warpsight::agent
