#include "agent/intercept/symbol_table.h"

#include <sys/mman.h>

#include <string_view>

namespace warpsight::agent {
namespace {

void search(const OwnMemory& file, Address base, std::span<SoughtSymbol> symbols) {
  const auto header = load<Elf64_Ehdr>(file, file.low);
  const auto section_at = [&](std::size_t index) {
    return load<Elf64_Shdr>(file, file.low + header.e_shoff + (index * sizeof(Elf64_Shdr)));
  };
  for (std::size_t index = 0; index < header.e_shnum; index++) {
    const Elf64_Shdr table = section_at(index);
    if (table.sh_type != SHT_SYMTAB) continue;
    const Address names = file.low + section_at(table.sh_link).sh_offset;
    for (std::size_t at = 0; at < std::min(table.sh_size, file.high - file.low); at += sizeof(Elf64_Sym)) {
      const auto symbol = load<Elf64_Sym>(file, file.low + table.sh_offset + at);
      const Address name = names + symbol.st_name;
      if (symbol.st_shndx == SHN_UNDEF || name < file.low || name >= file.high) continue;
      const std::string_view text(pointer_to<const char>(name),
                                  strnlen(pointer_to<const char>(name), file.high - name));
      for (SoughtSymbol& sought : symbols) {
        if (text == sought.name) sought = {sought.name, base + symbol.st_value, symbol.st_size};
      }
    }
  }
}

}  // namespace

void find_symbols(const LoadedObject& library, std::span<SoughtSymbol> symbols) {
  const int file = open(library.name(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const off_t size = lseek(file, 0, SEEK_END);
  void* image = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (image == MAP_FAILED) return;
  search({address_of(image), address_of(image) + size}, library.base(), symbols);
  munmap(image, size);
}

}  // namespace warpsight::agent
