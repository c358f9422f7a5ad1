#pragma once

#include <deque>
#include <unordered_map>

#include "core/cubin/entry_tree.h"
#include "core/cubin/type.h"

namespace warpsight::dwarf {

// DW_AT_address_class; anything but a kind of memory gives kGeneric.
Space space_of(const Entry& entry);

// Makes types from entries when they are first needed. One that cannot be read is void.
class TypeReader {
 public:
  explicit TypeReader(const EntryTree& tree) : tree_(tree) {}

  const Type& read(const Entry& entry);
  // The type that the entry's DW_AT_type names.
  const Type& type_of(const Entry& entry);

 private:
  const Type& make(const Entry& entry);
  const Type& make_array(const Entry& entry);
  const Type& make_record(const Entry& entry);
  Type& add(const Entry& entry, Type::Kind kind);
  void read_members(const Entry& entry, Type& record);

  const EntryTree& tree_;
  std::deque<Type> types_;
  std::unordered_map<std::uint64_t, const Type*> known_;
  std::vector<std::pair<const Entry*, Type*>> unfinished_records_;
  int depth_ = 0;
};

}  // namespace warpsight::dwarf
