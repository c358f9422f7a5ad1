// print_frames CUBIN ARCHITECTURE: what our readers say of every instruction, to compare with nvdisasm. One line each:
//   SYMBOL OFFSET FLOW BRANCH_TARGET FILE:LINE...
// A cubin on disk has all code at address 0, so it is first relocated as the driver would.
#include <iostream>

#include "base/descriptor.h"
#include "core/cubin/machine_code.h"
#include "core/cubin/module_symbols.h"

namespace {

using namespace warpsight;

CodeAddress load_address(std::uint64_t section) { return CodeAddress{(std::uint64_t{0x7f} << 40) + (section << 24)}; }

template <typename T>
void overwrite(Bytes& image, std::uint64_t offset, const T& value) {
  std::ranges::copy(bytes_of(value), &image.at(offset));
}

constexpr std::array kFlows{"plain", "jump", "branch",  "call", "return",  "exit",
                            "trap",  "warp", "barrier", "wait", "indirect"};

Bytes relocated(ByteView file) {
  Bytes image(file.begin(), file.end());
  const ElfSections sections(file, "the cubin");
  const auto header = ByteReader(file, "the cubin").read<Elf64_Ehdr>();
  std::vector<Elf64_Sym> symbols;
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    Elf64_Shdr section = sections[index];
    if ((section.sh_flags & SHF_EXECINSTR) != 0) section.sh_addr = raw(load_address(index));
    overwrite(image, header.e_shoff + (index * sizeof section), section);
    for (ByteReader table(sections.content(section), "symbols"); section.sh_type == SHT_SYMTAB && !table.at_end();) {
      Elf64_Sym& symbol = symbols.emplace_back(table.read<Elf64_Sym>());
      if ((sections[symbol.st_shndx].sh_flags & SHF_EXECINSTR) != 0)
        symbol.st_value += raw(load_address(symbol.st_shndx));
      overwrite(image, section.sh_offset + table.offset() - sizeof symbol, symbol);
    }
  }
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    const Elf64_Shdr section = sections[index];
    if ((section.sh_type != SHT_REL && section.sh_type != SHT_RELA) ||
        sections.name_of(sections[section.sh_info]) != ".debug_line")
      continue;
    for (ByteReader table(sections.content(section), "relocations"); !table.at_end();) {
      const auto relocation = table.read_versioned<Elf64_Rela>(section.sh_entsize);
      const std::uint64_t place = sections[section.sh_info].sh_offset + relocation.r_offset;
      const std::uint64_t addend = section.sh_type == SHT_RELA
                                       ? relocation.r_addend
                                       : ByteReader(file, "lines").seek(place).read<std::uint64_t>();
      overwrite(image, place, symbols.at(ELF64_R_SYM(relocation.r_info)).st_value + addend);
    }
  }
  return image;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  ModuleSymbols module(SharedBytes::own(relocated(bytes_in(read_text(argv[1]).value_or("")))));
  for (const Function& function : module.cubin().functions()) {
    if (function.start != load_address(function.section)) continue;
    const MachineCode code(module.cubin().code_of(function), architecture_number(argv[2]));
    for (std::uint64_t offset = 0; offset < function.size; offset += kInstructionSize) {
      const auto target = code.branch_target(offset);
      std::cout << function.symbol << ' ' << offset << ' ' << kFlows.at(raw(code.flow_at(offset))) << ' '
                << (target ? std::to_string(*target) : "-");
      for (const Frame& frame : module.frames_at(function, function.start + offset)) {
        if (frame.file && frame.line) std::cout << ' ' << *frame.file << ':' << *frame.line;
      }
      std::cout << '\n';
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
