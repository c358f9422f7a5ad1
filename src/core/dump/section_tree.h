#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/elf_sections.h"

namespace warpsight {

// An entry of one of a dump's tables. Sections hang under entries: a warp's registers under that warp, and so on.
struct TableEntry {
  std::uint32_t table = 0;
  std::uint32_t row = 0;

  auto operator<=>(const TableEntry&) const = default;
};

// Finds a dump's sections by their type and the entry that they belong to.
class SectionTree {
 public:
  // Fails, naming the cause, unless `file` is a whole dump within the limits.
  SectionTree(ByteView file, const std::string& name);

  std::optional<std::uint32_t> find(std::uint32_t type, TableEntry parent = {}) const;
  // The section of memory that holds the address.
  std::optional<std::uint32_t> find_by_address(std::uint32_t type, std::uint64_t address) const;
  const ElfSections& sections() const { return sections_; }
  ByteView content(std::uint32_t index) const { return sections_.content(sections_[index]); }

  // Calls `visit(row, entry)` for each row of a table, if the dump has it. Rows may be older or newer than `Row`.
  template <typename Row, typename Visit>
  void for_each(std::uint32_t type, TableEntry parent, std::uint64_t most_rows, Visit visit) const {
    const std::optional<std::uint32_t> index = find(type, parent);
    if (!index) return;
    const Elf64_Shdr header = sections_[*index];
    ByteReader reader(sections_.content(header), name_);
    if (reader.at_end()) return;
    if (header.sh_entsize == 0 || header.sh_size / header.sh_entsize > most_rows) damaged(*index);
    for (std::uint32_t row = 0; !reader.at_end(); row++) {
      visit(reader.read_versioned<Row>(header.sh_entsize), TableEntry{*index, row});
    }
  }

  // The table that devices' names are in.
  ByteView strings() const { return strings_; }

 private:
  struct Child {
    TableEntry parent;
    std::uint32_t index = 0;
  };

  [[noreturn]] void damaged(std::uint32_t index) const;

  std::string name_;
  ElfSections sections_;
  ByteView strings_;
  std::map<std::uint32_t, std::vector<Child>> by_type_;  // Each sorted by parent.
};

}  // namespace warpsight
