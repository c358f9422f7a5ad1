#pragma once

#include <map>

#include "core/dump/section_tree.h"

namespace warpsight {

// Lays out the ELF container of a dump: header, contents, section table.
class ElfBuilder {
 public:
  ElfBuilder();

  // Returns the new section's index. `name` must outlive the builder.
  std::uint32_t add(std::string_view name, std::uint32_t type, TableEntry parent, ByteView content,
                    std::uint64_t address = 0);

  template <typename Row>
  std::uint32_t add_table(std::string_view name, std::uint32_t type, TableEntry parent, const std::vector<Row>& rows) {
    const std::uint32_t index = add(name, type, parent, bytes_in(rows));
    headers_[index].sh_entsize = sizeof(Row);
    return index;
  }

  // Adds a section with the same content as an earlier one.
  void add_alias(std::uint32_t original, TableEntry parent);

  std::vector<SharedBytes> finish() &&;

 private:
  std::uint32_t name_offset(std::string_view name);

  Bytes contents_;
  std::vector<Elf64_Shdr> headers_;
  std::string names_;
  std::map<std::string_view, std::uint32_t> name_offsets_;
};

// `file` with more sections, by type, which have no names.
std::vector<SharedBytes> append_sections(const SharedBytes& file, const ElfSections& sections,
                                         const std::map<std::uint32_t, Bytes>& added);

}  // namespace warpsight
