#include "base/elf_sections.h"

#include <limits>

namespace warpsight {

ElfSections::ElfSections(ByteView file, std::string name) : file_(file), name_(std::move(name)) {
  ByteReader reader(file, name_);
  if (!has_magic(file)) reader.damaged("it is not an ELF file");
  const auto header = reader.read<Elf64_Ehdr>();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shentsize != sizeof(Elf64_Shdr)) {
    reader.damaged("its header is not that of a 64-bit ELF file");
  }
  const auto first = reader.seek(header.e_shoff).read<Elf64_Shdr>();
  const std::uint64_t count = declared_count(header, first);
  if (count > std::numeric_limits<std::uint32_t>::max()) reader.damaged("its section count is absurd");
  table_ = reader.seek(header.e_shoff).take(count * sizeof(Elf64_Shdr));
  count_ = static_cast<std::uint32_t>(count);
  name_table_ = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
}

bool ElfSections::has_magic(ByteView file) { return as_text(file).starts_with(ELFMAG); }

ByteView ElfSections::content(const Elf64_Shdr& section) const {
  if (section.sh_type == SHT_NOBITS || section.sh_type == SHT_NULL) return {};
  return ByteReader(file_, name_).seek(section.sh_offset).take(section.sh_size);
}

std::string_view ElfSections::name_of(const Elf64_Shdr& section) const {
  return string_at(content((*this)[name_table_]), section.sh_name, name_);
}

}  // namespace warpsight
