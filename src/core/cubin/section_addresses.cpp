#include "core/cubin/section_addresses.h"

#include <algorithm>

#include "base/elf_sections.h"

namespace warpsight {

void restore_section_addresses(Bytes& image) {
  constexpr std::string_view kImage = "a module's image";
  const ElfSections sections(image, std::string(kImage));
  const std::uint64_t headers = ByteReader(image, kImage).read<Elf64_Ehdr>().e_shoff;
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    if (sections[index].sh_type != SHT_SYMTAB) continue;
    for (ByteReader table(sections.content(sections[index]), kImage); !table.at_end();) {
      const auto symbol = table.read<Elf64_Sym>();
      if (ELF64_ST_TYPE(symbol.st_info) != STT_SECTION || symbol.st_shndx >= sections.size()) continue;
      Elf64_Shdr section = sections[symbol.st_shndx];
      if ((section.sh_flags & SHF_EXECINSTR) == 0 || section.sh_addr != 0) continue;
      section.sh_addr = symbol.st_value;
      std::ranges::copy(bytes_of(section), &image[headers + (symbol.st_shndx * sizeof section)]);
    }
    return;
  }
}

}  // namespace warpsight
