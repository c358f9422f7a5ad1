#include "core/dump/section_tree.h"

#include "base/failure.h"
#include "base/text.h"
#include "core/dump/format.h"

namespace warpsight {
namespace {

ByteView whole_dump(ByteView file, const std::string& name) {
  const Elf64_Ehdr header = check_dump_header(file, name);
  std::uint64_t size = header.e_shoff + sizeof(Elf64_Shdr);
  if (size <= file.size()) {
    size = checked_dump_size(header, ByteReader(file, name).seek(header.e_shoff).read<Elf64_Shdr>(), name);
  }
  if (size > file.size()) {
    fail(
        "{} is cut short: it has {} bytes of at least {}, and the table of its contents is at the end. Its writer was "
        "killed, the disk was full, or skip_global_memory was set without skip_constbank_memory",
        name, with_commas(file.size()), with_commas(size));
  }
  return file;
}

}  // namespace

SectionTree::SectionTree(ByteView file, const std::string& name)
    : name_(name), sections_(whole_dump(file, name), name) {
  for (std::uint32_t index = 1; index < sections_.size(); index++) {
    const Elf64_Shdr header = sections_[index];
    if (header.sh_type == SHT_STRTAB && index != sections_.name_table_index()) strings_ = sections_.content(header);
    by_type_[header.sh_type].push_back({{header.sh_link, header.sh_info}, index});
  }
  for (auto& [type, children] : by_type_) {
    if (!std::ranges::is_sorted(children, {}, &Child::parent)) std::ranges::sort(children, {}, &Child::parent);
  }
}

std::optional<std::uint32_t> SectionTree::find(std::uint32_t type, TableEntry parent) const {
  const auto children = by_type_.find(type);
  if (children == by_type_.end()) return std::nullopt;
  const auto child = std::ranges::lower_bound(children->second, parent, {}, &Child::parent);
  if (child == children->second.end() || child->parent != parent) return std::nullopt;
  return child->index;
}

std::optional<std::uint32_t> SectionTree::find_by_address(std::uint32_t type, std::uint64_t address) const {
  const auto children = by_type_.find(type);
  if (children == by_type_.end()) return std::nullopt;
  for (const Child& child : children->second) {
    const Elf64_Shdr header = sections_[child.index];
    if (address - header.sh_addr < header.sh_size) return child.index;
  }
  return std::nullopt;
}

void SectionTree::damaged(std::uint32_t index) const {
  fail("{} is damaged: the table in section {} has an impossible size", name_, index);
}

}  // namespace warpsight
