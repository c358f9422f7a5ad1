#include "symbols/relocation.h"

#include <algorithm>
#include <map>

#include "base/elf_sections.h"

namespace warpsight {
namespace {

constexpr std::string_view kName = "a module's image";

template <typename T>
void overwrite(Bytes& image, ByteView section, std::uint64_t offset, const T& value) {
  const ByteView place = ByteReader(section, kName).seek(offset).take(sizeof value);
  std::ranges::copy(bytes_of(value), &image[place.data() - image.data()]);
}

using Addresses = std::map<std::uint64_t, std::uint64_t>;

// `moved` has the new value of each symbol that has one.
void apply_relocations(Bytes& image, const ElfSections& sections, const Elf64_Shdr& table, const Addresses& moved) {
  const ByteView target = sections.content(sections[table.sh_info]);
  const bool has_addends = table.sh_type == SHT_RELA;
  for (ByteReader reader(sections.content(table), kName); !reader.at_end();) {
    const auto relocation = reader.read_versioned<Elf64_Rela>(has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel));
    const auto symbol = moved.find(ELF64_R_SYM(relocation.r_info));
    const bool is_whole_address = ELF64_R_TYPE(relocation.r_info) == 2 || ELF64_R_TYPE(relocation.r_info) == 4;
    if (symbol == moved.end() || !is_whole_address) continue;
    const std::uint64_t addend =
        has_addends ? relocation.r_addend : ByteReader(target, kName).seek(relocation.r_offset).read<std::uint64_t>();
    overwrite(image, target, relocation.r_offset, symbol->second + addend);
  }
}

}  // namespace

void place_sections(Bytes& image, std::span<const SectionAddress> places) {
  if (places.empty()) return;
  const ElfSections sections(image, std::string(kName));
  const std::uint64_t headers = ByteReader(image, kName).read<Elf64_Ehdr>().e_shoff;
  Addresses placed;
  for (const auto& [index, address] : places) {
    if (sections[index].sh_addr != 0) continue;
    overwrite(image, image, headers + (index * sizeof(Elf64_Shdr)) + offsetof(Elf64_Shdr, sh_addr), address);
    placed[index] = address;
  }
  Addresses moved;
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    if (sections[index].sh_type != SHT_SYMTAB) continue;
    const ByteView table = sections.content(sections[index]);
    for (std::uint64_t number = 0; number < table.size() / sizeof(Elf64_Sym); number++) {
      auto symbol = ByteReader(table, kName).seek(number * sizeof(Elf64_Sym)).read<Elf64_Sym>();
      if (!placed.contains(symbol.st_shndx)) continue;
      moved[number] = symbol.st_value += placed[symbol.st_shndx];
      overwrite(image, table, number * sizeof symbol, symbol);
    }
    break;
  }
  for (std::uint32_t index = 0; index < sections.size() && !moved.empty(); index++) {
    const Elf64_Shdr table = sections[index];
    if (table.sh_type == SHT_REL || table.sh_type == SHT_RELA) apply_relocations(image, sections, table, moved);
  }
}

}  // namespace warpsight
