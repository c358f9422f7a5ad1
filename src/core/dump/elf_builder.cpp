#include "core/dump/elf_builder.h"

#include "core/dump/format.h"

namespace warpsight {
namespace {

std::uint64_t aligned(std::uint64_t offset) { return (offset + 7) & ~std::uint64_t{7}; }

// The file's first and last pieces, around `body_size` bytes.
std::pair<SharedBytes, SharedBytes> header_and_table(std::vector<Elf64_Shdr> headers, std::uint32_t name_table,
                                                     std::uint64_t body_size) {
  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = EV_CURRENT;
  header.e_ident[EI_OSABI] = kCudaOsAbi;
  header.e_ident[EI_ABIVERSION] = kDumpAbiVersion;
  header.e_type = ET_CORE;
  header.e_machine = EM_CUDA;
  header.e_version = EV_CURRENT;
  header.e_shoff = sizeof header + body_size;
  header.e_ehsize = sizeof header;
  header.e_shentsize = sizeof(Elf64_Shdr);
  headers.front() = {};
  if (headers.size() < SHN_LORESERVE) {
    header.e_shnum = static_cast<Elf64_Half>(headers.size());
    header.e_shstrndx = static_cast<Elf64_Half>(name_table);
  } else {
    header.e_shstrndx = SHN_XINDEX;
    headers.front().sh_size = headers.size();
    headers.front().sh_link = name_table;
  }
  const auto start = std::make_shared<const Elf64_Ehdr>(header);
  const auto table = std::make_shared<const std::vector<Elf64_Shdr>>(std::move(headers));
  return {{bytes_of(*start), start}, {bytes_in(*table), table}};
}

}  // namespace

ElfBuilder::ElfBuilder() : headers_(1), names_(1, '\0') {}

std::uint32_t ElfBuilder::name_offset(std::string_view name) {
  const auto [known, is_new] = name_offsets_.try_emplace(name, names_.size());
  if (is_new) names_.append(name).push_back('\0');
  return known->second;
}

std::uint32_t ElfBuilder::add(std::string_view name, std::uint32_t type, TableEntry parent, ByteView content,
                              std::uint64_t address) {
  headers_.push_back({name_offset(name), type, 0, address, sizeof(Elf64_Ehdr) + contents_.size(), content.size(),
                      parent.table, parent.row, 0, 0});
  append(contents_, content);
  contents_.resize(aligned(contents_.size()));
  return static_cast<std::uint32_t>(headers_.size() - 1);
}

void ElfBuilder::add_alias(std::uint32_t original, TableEntry parent) {
  Elf64_Shdr header = headers_[original];
  header.sh_link = parent.table;
  header.sh_info = parent.row;
  headers_.push_back(header);
}

std::vector<SharedBytes> ElfBuilder::finish() && {
  constexpr std::string_view kNameTable = ".shstrtab";
  name_offset(kNameTable);
  const std::uint32_t name_table = add(kNameTable, SHT_STRTAB, {}, bytes_in(names_));
  auto [header, table] = header_and_table(std::move(headers_), name_table, contents_.size());
  return {header, SharedBytes::own(std::move(contents_)), table};
}

std::vector<SharedBytes> append_sections(const SharedBytes& file, const ElfSections& sections,
                                         const std::map<std::uint32_t, Bytes>& added) {
  std::vector<Elf64_Shdr> headers;
  std::uint64_t end = sizeof(Elf64_Ehdr);
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    const ByteView kept = sections.content(headers.emplace_back(sections[index]));
    if (!kept.empty()) end = std::max<std::uint64_t>(end, headers.back().sh_offset + kept.size());
  }
  Bytes content;
  for (const auto& [type, bytes] : added) {
    headers.push_back({0, type, 0, 0, end + content.size(), bytes.size(), 0, 0, 0, 0});
    append(content, bytes);
  }
  content.resize(aligned(end + content.size()) - end);
  const SharedBytes body{file.view.first(end).subspan(sizeof(Elf64_Ehdr)), file.owner};
  auto [header, table] =
      header_and_table(std::move(headers), sections.name_table_index(), body.view.size() + content.size());
  return {header, body, SharedBytes::own(std::move(content)), table};
}

}  // namespace warpsight
