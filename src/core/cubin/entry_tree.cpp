#include "core/cubin/entry_tree.h"

#include <algorithm>

#include "core/cubin/names.h"

namespace warpsight::dwarf {

EntryTree::EntryTree(const Cubin& cubin) {
  std::vector<std::size_t> open;
  const auto close_down_to = [&](std::uint32_t depth) {
    for (; !open.empty() && entries_[open.back()].depth >= depth; open.pop_back()) ends_[open.back()] = entries_.size();
  };
  for_each_entry(cubin.section(".debug_info"), cubin.section(".debug_abbrev"), cubin.section(".debug_str"),
                 [&](const Entry& entry) {
                   close_down_to(entry.depth);
                   open.push_back(entries_.size());
                   entries_.push_back(entry);
                   ends_.push_back(0);
                 });
  close_down_to(0);
}

const Entry* EntryTree::at(std::uint64_t offset) const {
  const auto found = std::ranges::lower_bound(entries_, offset, {}, &Entry::offset);
  return found != entries_.end() && found->offset == offset ? &*found : nullptr;
}

std::vector<const Entry*> EntryTree::children(const Entry& parent) const {
  std::vector<const Entry*> found;
  const std::size_t index = &parent - entries_.data();
  for (std::size_t child = index + 1; child < ends_[index]; child = ends_[child]) found.push_back(&entries_[child]);
  return found;
}

const Value* EntryTree::inherited(const Entry& entry, Attribute attribute) const {
  constexpr int kMostHops = 4;
  const Entry* source = &entry;
  for (int hop = 0; source != nullptr && hop < kMostHops; hop++) {
    if (const Value* value = source->find(attribute)) return value;
    source = at(
        source->number(source->find(DW_AT_abstract_origin) != nullptr ? DW_AT_abstract_origin : DW_AT_specification));
  }
  return nullptr;
}

std::string EntryTree::name_of(const Entry& entry) const {
  const Value* name = inherited(entry, DW_AT_name);
  if (name == nullptr) return {};
  return name->text.starts_with("_Z") ? demangled_name(name->text) : std::string(name->text);
}

}  // namespace warpsight::dwarf
