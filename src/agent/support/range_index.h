#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace warpsight::agent {

// Items of fixed place, found by any address in their range. Ranges do not overlap.
template <typename Item, std::size_t Capacity>
class RangeIndex {
 public:
  // Null if it is full.
  Item* add(std::uint64_t start, std::uint64_t size, const Item& item) {
    if (count_ == Capacity) return nullptr;
    // The entries past the count remember the places that have been given back.
    const std::uint32_t place = count_ < most_ ? entries_[count_].place : most_++;
    Entry* next = first_after(start);
    std::copy_backward(next, end(), end() + 1);
    *next = {start, size, place};
    count_++;
    return &(items_[place] = item);
  }

  Item* find(std::uint64_t address) {
    const Entry* entry = entry_at(address);
    return entry != nullptr ? &items_[entry->place] : nullptr;
  }

  void erase(std::uint64_t address) {
    Entry* entry = entry_at(address);
    if (entry == nullptr) return;
    const Entry gone = *entry;
    *std::copy(entry + 1, end(), entry) = gone;
    count_--;
  }

  // From the highest address down, so `visit` may erase the item that it is given.
  template <typename Visit>
  void for_each(Visit visit) {
    for (std::size_t at = count_; at-- > 0;) visit(items_[entries_[at].place]);
  }

  bool is_full() const { return count_ == Capacity; }

 private:
  struct Entry {
    std::uint64_t start;
    std::uint64_t size;
    std::uint32_t place;
  };

  Entry* end() { return entries_.data() + count_; }
  Entry* first_after(std::uint64_t address) {
    return std::ranges::upper_bound(entries_.data(), end(), address, {}, &Entry::start);
  }
  Entry* entry_at(std::uint64_t address) {
    Entry* next = first_after(address);
    return next != entries_.data() && address - next[-1].start < next[-1].size ? next - 1 : nullptr;
  }

  std::uint32_t count_ = 0;
  std::uint32_t most_ = 0;
  std::array<Entry, Capacity> entries_{};
  std::array<Item, Capacity> items_{};
};

}  // namespace warpsight::agent
