#pragma once

#include <vector>

#include "core/cubin/cubin.h"
#include "core/cubin/dwarf_entries.h"

namespace warpsight::dwarf {

// All DWARF entries of a module, for moving among them.
class EntryTree {
 public:
  explicit EntryTree(const Cubin& cubin);

  const std::vector<Entry>& all() const { return entries_; }
  // Null if no entry starts there.
  const Entry* at(std::uint64_t offset) const;
  std::vector<const Entry*> children(const Entry& parent) const;

  // The attribute of the entry, or of the declaration or abstract entry that it stands for; null if none has it.
  const Value* inherited(const Entry& entry, Attribute attribute) const;
  // Demangled, since nvcc gives mangled names to whatever is in a namespace or an enum class.
  std::string name_of(const Entry& entry) const;

 private:
  std::vector<Entry> entries_;
  std::vector<std::size_t> ends_;  // For each entry, the index after its last descendant.
};

}  // namespace warpsight::dwarf
