// print_frames CUBIN ARCHITECTURE: what our readers say of every instruction, to compare with nvdisasm. One line each:
//   SYMBOL OFFSET FLOW BRANCH_TARGET FILE:LINE...
// A cubin on disk has all code at address 0, so it is first relocated as the driver would.
#include <iostream>

#include "base/descriptor.h"
#include "symbols/machine_code.h"
#include "symbols/module_symbols.h"
#include "symbols/relocation.h"

namespace {

using namespace warpsight;

CodeAddress load_address(std::uint64_t section) { return CodeAddress{(std::uint64_t{0x7f} << 40) + (section << 24)}; }

constexpr std::array kFlows{"plain", "jump", "branch",  "call", "return",  "exit",
                            "trap",  "warp", "barrier", "wait", "indirect"};

Bytes relocated(ByteView file) {
  const ElfSections sections(file, "the cubin");
  std::vector<SectionAddress> places;
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    if ((sections[index].sh_flags & SHF_EXECINSTR) != 0) places.push_back({index, raw(load_address(index))});
  }
  Bytes image(file.begin(), file.end());
  place_sections(image, places);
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
