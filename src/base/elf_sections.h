#pragma once

#include <elf.h>

#include <string>

#include "base/byte_reader.h"

namespace warpsight {

// The section table of a 64-bit little-endian ELF file, which is what both cubins and dumps are.
class ElfSections {
 public:
  // Fails unless the whole table lies inside `file`.
  ElfSections(ByteView file, std::string name);

  static bool has_magic(ByteView file);

  // The count as the header gives it, or as section 0 does where there are too many for the header.
  static std::uint64_t declared_count(const Elf64_Ehdr& header, const Elf64_Shdr& first) {
    return header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  }

  std::uint32_t size() const { return count_; }
  std::uint32_t name_table_index() const { return name_table_; }
  Elf64_Shdr operator[](std::uint64_t index) const {
    return ByteReader(table_, name_).seek(index * sizeof(Elf64_Shdr)).read<Elf64_Shdr>();
  }
  ByteView content(const Elf64_Shdr& section) const;
  std::string_view name_of(const Elf64_Shdr& section) const;

 private:
  ByteView file_;
  ByteView table_;
  std::string name_;
  std::uint32_t count_ = 0;
  std::uint32_t name_table_ = 0;
};

}  // namespace warpsight
