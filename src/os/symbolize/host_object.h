#pragma once

#include <list>

#include "base/elf_sections.h"
#include "os/symbolize/dwarf_lines.h"

namespace warpsight {

// A program or library of the host, as a file.
class HostObject {
 public:
  // Fails if it is not an ELF file.
  explicit HostObject(SharedBytes file) : file_(std::move(file)), sections_(file_.view, "a program or library") {}

  // The address that the linker gave to this byte of the file, if it is code.
  std::optional<std::uint64_t> address_at(std::uint64_t file_offset) const;

  // Gives each address at least one place, with what the file's symbols and debug information say.
  void describe(host_dwarf::Chains& chains, bool wants_lines);

 private:
  void add_symbols(host_dwarf::Chains& chains) const;
  ByteView debug_section(std::string_view name);

  SharedBytes file_;
  ElfSections sections_;
  std::list<Bytes> unpacked_;
};

}  // namespace warpsight
