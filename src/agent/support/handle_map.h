#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "agent/protocol/host_records.h"

namespace warpsight::agent {

// A hash table of fixed size, from the driver's handles and addresses, none of which is 0.
template <typename Value, std::size_t Size, std::size_t Capacity = Size / 4 * 3>
class HandleMap {
 public:
  Value* find(std::uint64_t key) {
    Entry& entry = entries_[place_of(key)];
    return entry.key != 0 ? &entry.value : nullptr;
  }

  bool is_empty() const { return count_ == 0; }

  // False if it is full.
  bool set(std::uint64_t key, const Value& value) {
    Entry& entry = entries_[place_of(key)];
    if (key == 0 || (entry.key == 0 && count_ >= Capacity)) return false;
    count_ += entry.key == 0 ? 1 : 0;
    entry = {key, value};
    return true;
  }

  // False if it is not there.
  bool erase(std::uint64_t key) {
    std::size_t hole = place_of(key);
    if (entries_[hole].key == 0) return false;
    for (std::size_t at = (hole + 1) % Size; entries_[at].key != 0; at = (at + 1) % Size) {
      if ((at - home_of(entries_[at].key)) % Size < (at - hole) % Size) continue;
      entries_[hole] = entries_[at];
      hole = at;
    }
    entries_[hole].key = 0;
    count_--;
    return true;
  }

  template <typename Condition>
  void erase_if(Condition is_unwanted) {
    for (std::size_t at = 0; at < Size && count_ > 0; at++) {
      while (entries_[at].key != 0 && is_unwanted(entries_[at].value)) erase(entries_[at].key);
    }
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::size_t at = 0, left = count_; left > 0; at++) {
      if (entries_[at].key == 0) continue;
      visit(entries_[at].value);
      left--;
    }
  }

 private:
  static_assert((Size & (Size - 1)) == 0);
  struct Entry {
    std::uint64_t key = 0;
    Value value{};
  };

  static std::size_t home_of(std::uint64_t key) { return (protocol::mixed(0, key) >> 32) % Size; }

  std::size_t place_of(std::uint64_t key) const {
    std::size_t at = home_of(key);
    while (entries_[at].key != 0 && entries_[at].key != key) at = (at + 1) % Size;
    return at;
  }

  std::array<Entry, Size> entries_{};
  std::size_t count_ = 0;
};

}  // namespace warpsight::agent
