#include "os/process/loaded_object.h"

#include <elf.h>

#include <optional>

#include "base/failure.h"

namespace warpsight {
namespace {

constexpr std::size_t kLargestDynamicSection = 1 << 16;
constexpr int kLongestChain = 1 << 12;

}  // namespace

LoadedObject::LoadedObject(ReadMemory read, std::uint64_t start, std::string file_name)
    : read_(std::move(read)), start_(start), file_name_(std::move(file_name)) {
  const auto header = read_value<Elf64_Ehdr>(read_, start);
  if (!as_text(bytes_of(header)).starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64)
    fail("{} is not a 64-bit ELF object", file_name_);
  const Bytes segments = read_(start + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  std::optional<std::uint64_t> bias;
  Elf64_Phdr dynamic{};
  Elf64_Phdr unwind{};
  for (ByteReader reader(segments, file_name_); !reader.at_end();) {
    const auto segment = reader.read<Elf64_Phdr>();
    if (segment.p_type == PT_LOAD && !bias) bias = start - (segment.p_vaddr - segment.p_offset);
    if (segment.p_type == PT_DYNAMIC) dynamic = segment;
    if (segment.p_type == PT_GNU_EH_FRAME) unwind = segment;
  }
  bias_ = bias.value_or(start);
  if (unwind.p_memsz != 0) unwind_table_ = bias_ + unwind.p_vaddr;

  const Bytes entries = read_(bias_ + dynamic.p_vaddr, std::min(dynamic.p_memsz, kLargestDynamicSection));
  for (ByteReader reader(entries, file_name_); reader.remaining() >= sizeof(Elf64_Dyn);) {
    const auto entry = reader.read<Elf64_Dyn>();
    if (entry.d_tag == DT_NULL) break;
    // glibc relocates these in place, but not in the vDSO.
    const std::uint64_t address = entry.d_un.d_ptr < start ? bias_ + entry.d_un.d_ptr : entry.d_un.d_ptr;
    if (entry.d_tag == DT_SYMTAB) symbols_ = address;
    if (entry.d_tag == DT_STRTAB) names_ = address;
    if (entry.d_tag == DT_GNU_HASH) gnu_hash_ = address;
    if (entry.d_tag == DT_HASH) sysv_hash_ = address;
  }
}

std::uint64_t LoadedObject::symbol(std::string_view name) const {
  if (gnu_hash_ != 0) return by_gnu_hash(name);
  return sysv_hash_ != 0 ? by_sysv_hash(name) : 0;
}

std::uint64_t LoadedObject::address_if_named(std::uint32_t index, std::string_view name) const {
  const auto entry = read_value<Elf64_Sym>(read_, symbols_ + (index * sizeof(Elf64_Sym)));
  if (entry.st_shndx == SHN_UNDEF) return 0;
  const Bytes found = read_(names_ + entry.st_name, name.size() + 1);
  return as_text(found).starts_with(name) && found.back() == 0 ? bias_ + entry.st_value : 0;
}

std::uint64_t LoadedObject::by_gnu_hash(std::string_view name) const {
  struct Header {
    std::uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  std::uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = (hash * 33) + letter;
  const auto header = read_value<Header>(read_, gnu_hash_);
  if (header.buckets == 0) return 0;
  const std::uint64_t buckets = gnu_hash_ + sizeof header + (8ULL * header.filter_words);
  const std::uint64_t chains = buckets + (4ULL * header.buckets);
  auto index = read_value<std::uint32_t>(read_, buckets + (4ULL * (hash % header.buckets)));
  for (int step = 0; index != 0 && step < kLongestChain; step++, index++) {
    const auto link = read_value<std::uint32_t>(read_, chains + (4ULL * (index - header.first_symbol)));
    if (const std::uint64_t address = (link | 1) == (hash | 1) ? address_if_named(index, name) : 0) return address;
    if ((link & 1) != 0) break;
  }
  return 0;
}

std::uint64_t LoadedObject::by_sysv_hash(std::string_view name) const {
  std::uint32_t hash = 0;
  for (const unsigned char letter : name) {
    hash = (hash << 4) + letter;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  const auto word = [this](std::uint64_t place) { return read_value<std::uint32_t>(read_, sysv_hash_ + (4 * place)); };
  const std::uint64_t buckets = word(0);
  std::uint32_t index = buckets != 0 ? word(2 + (hash % buckets)) : 0;
  for (int step = 0; index != 0 && step < kLongestChain; step++, index = word(2 + buckets + index)) {
    if (const std::uint64_t address = address_if_named(index, name)) return address;
  }
  return 0;
}

}  // namespace warpsight
