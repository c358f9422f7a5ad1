#pragma once

#include <dwarf.h>

#include <functional>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace warpsight::dwarf {

using Attribute = std::uint64_t;  // A DW_AT_ constant.

struct Value {
  std::uint64_t number = 0;  // A reference counts from the start of the section.
  std::string_view text;
  bool is_block = false;  // Then `text` has its bytes.
};

struct Entry {
  std::uint64_t offset = 0;
  std::uint32_t depth = 0;
  std::uint64_t tag = 0;
  std::vector<std::pair<std::uint64_t, Value>> attributes;

  const Value* find(Attribute attribute) const;
  // 0, or empty, if it has none.
  std::uint64_t number(Attribute attribute) const;
  std::string_view text(Attribute attribute) const;
};

// The DWARF 2 entries of a -G build, each parent before its children.
void for_each_entry(ByteView info, ByteView abbreviations, ByteView strings,
                    const std::function<void(const Entry&)>& visit);

}  // namespace warpsight::dwarf
