#include "os/symbolize/host_object.h"

#include <zlib.h>

#include "base/failure.h"

namespace warpsight {

std::optional<std::uint64_t> HostObject::address_at(std::uint64_t file_offset) const {
  ByteReader reader(file_.view, "a program or library");
  const auto header = reader.read<Elf64_Ehdr>();
  reader.seek(header.e_phoff);
  for (int left = header.e_phnum; left > 0; left--) {
    const auto segment = reader.read<Elf64_Phdr>();
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && file_offset - segment.p_offset < segment.p_filesz)
      return file_offset - segment.p_offset + segment.p_vaddr;
  }
  return std::nullopt;
}

ByteView HostObject::debug_section(std::string_view name) {
  constexpr std::uint64_t kLargestUnpacked = 128 << 20;
  for (std::uint32_t index = 0; index < sections_.size(); index++) {
    const Elf64_Shdr section = sections_[index];
    if (section.sh_type != SHT_PROGBITS || sections_.name_of(section) != name) continue;
    if ((section.sh_flags & SHF_COMPRESSED) == 0) return sections_.content(section);
    ByteReader reader(sections_.content(section), name);
    const auto header = reader.read<Elf64_Chdr>();
    if (header.ch_type != ELFCOMPRESS_ZLIB || header.ch_size > kLargestUnpacked) break;
    const ByteView packed = reader.take(reader.remaining());
    Bytes& plain = unpacked_.emplace_back(header.ch_size);
    uLongf size = plain.size();
    if (uncompress(plain.data(), &size, packed.data(), packed.size()) == Z_OK) return plain;
  }
  return {};
}

void HostObject::add_symbols(host_dwarf::Chains& chains) const {
  std::optional<Elf64_Shdr> table;
  for (std::uint32_t index = 0; index < sections_.size(); index++) {
    const Elf64_Shdr section = sections_[index];
    if (section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && !table)) table = section;
  }
  if (!table) return;
  const ByteView names = sections_.content(sections_[table->sh_link]);
  for (ByteReader reader(sections_.content(*table), "a symbol table"); !reader.at_end();) {
    const auto symbol = reader.read<Elf64_Sym>();
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    for (auto at = chains.lower_bound(symbol.st_value);
         at != chains.end() && at->first - symbol.st_value < symbol.st_size; ++at) {
      const std::string_view name = string_at(names, symbol.st_name, "a symbol table");
      std::string& known = at->second.back().function;
      // A mangled name has its scope, and of two aliases the shorter is the familiar one.
      if (known.empty() || (name.starts_with("_Z") ? !known.starts_with("_Z") : name.size() < known.size()))
        known = name;
    }
  }
}

void HostObject::describe(host_dwarf::Chains& chains, bool wants_lines) {
  const auto attempt = [](auto step) {
    try {
      step();
    } catch (const Failure&) {
      return;  // The frames that it would have named keep their offsets.
    }
  };
  attempt([&] {
    if (!wants_lines) return;
    const auto section = [this](const char* name) { return debug_section(std::string(".debug_") + name); };
    host_dwarf::find_lines({section("info"), section("abbrev"), section("line"), section("str"), section("line_str"),
                            section("str_offsets"), section("addr"), section("ranges"), section("rnglists")},
                           chains);
  });
  for (auto& [address, chain] : chains) chain.resize(std::max<std::size_t>(chain.size(), 1));
  attempt([&] { add_symbols(chains); });
}

}  // namespace warpsight
