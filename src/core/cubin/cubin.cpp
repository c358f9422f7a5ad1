#include "core/cubin/cubin.h"

#include <zlib.h>

#include <format>
#include <set>

#include "base/text.h"
#include "core/cubin/names.h"

namespace warpsight {
namespace {

constexpr std::uint8_t kEntryPoint = 0x10;  // The flag in a symbol's st_other that marks a kernel.

// Records of the .nv.info sections.
constexpr std::uint8_t kSizedRecord = 4;
constexpr std::uint8_t kParameterBank = 0x0a;
constexpr std::uint8_t kParameter = 0x17;
constexpr std::uint8_t kLargeParameter = 0x45;

}  // namespace

std::string_view Function::mangled_name() const {
  return symbol.starts_with('$') ? symbol.substr(symbol.rfind('$') + 1) : symbol;
}

Cubin::Cubin(SharedBytes image) : image_(std::move(image)), sections_(image_.view, "a module's image") {
  for (std::uint32_t index = 1; index < sections_.size(); index++) {
    section_by_name_.emplace(sections_.name_of(sections_[index]), index);
  }
  const ByteView names = section(".strtab");
  for (const Elf64_Sym& symbol : symbols()) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    // Lazy loading leaves the code that has not run yet at address 0.
    if (symbol.st_shndx >= sections_.size() || sections_[symbol.st_shndx].sh_addr == 0) continue;
    functions_.push_back({string_at(names, symbol.st_name, ".strtab"), CodeAddress{symbol.st_value}, symbol.st_size,
                          symbol.st_shndx, (symbol.st_other & kEntryPoint) != 0});
  }
  std::ranges::sort(functions_, [](const Function& a, const Function& b) {
    return a.start != b.start ? a.start < b.start : a.size > b.size;
  });
}

std::vector<Elf64_Sym> Cubin::symbols() const {
  std::vector<Elf64_Sym> all;
  for (ByteReader table(section(".symtab"), ".symtab"); !table.at_end();) all.push_back(table.read<Elf64_Sym>());
  return all;
}

const Function* Cubin::function_at(CodeAddress address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  for (auto candidate = after; candidate != functions_.begin();) {
    --candidate;
    if (candidate->contains(address)) return &*candidate;
    if (candidate->section != std::prev(after)->section) break;
  }
  return nullptr;
}

std::optional<MemoryRange> Cubin::find_object(std::string_view name) const {
  for (const Elf64_Sym& symbol : symbols()) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx >= sections_.size()) continue;
    const std::string_view place = sections_.name_of(sections_[symbol.st_shndx]);
    const bool is_constant = place == ".nv.constant3";
    if ((!is_constant && !place.starts_with(".nv.global")) ||
        !is_named(demangled_name(string_at(section(".strtab"), symbol.st_name, ".strtab")), name))
      continue;
    return MemoryRange{symbol.st_value, static_cast<std::uint32_t>(symbol.st_size),
                       is_constant ? Space::kConstant : Space::kGlobal};
  }
  return std::nullopt;
}

ByteView Cubin::code_of(const Function& function) const {
  const Elf64_Shdr header = sections_[function.section];
  return ByteReader(sections_.content(header), "a code section")
      .seek(raw(function.start) - header.sh_addr)
      .take(function.size);
}

ByteView Cubin::section(std::string_view name) const {
  const auto found = section_by_name_.find(name);
  return found == section_by_name_.end() ? ByteView() : sections_.content(sections_[found->second]);
}

std::optional<KernelParameters> Cubin::parameters_of(const Function& kernel) const {
  std::optional<KernelParameters> result;
  std::vector<KernelParameters::Slot> slots;
  for (ByteReader info(section(std::format(".nv.info.{}", kernel.symbol)), ".nv.info"); !info.at_end();) {
    const auto format = info.read<std::uint8_t>();
    const auto attribute = info.read<std::uint8_t>();
    const auto length = info.read<std::uint16_t>();
    if (format != kSizedRecord) continue;
    ByteReader record(info.take(length), ".nv.info");
    if (attribute == kParameterBank) {
      const auto offset = record.seek(4).read<std::uint16_t>();
      result = KernelParameters{offset, record.read<std::uint16_t>(), {}};
    } else if (attribute == kParameter || attribute == kLargeParameter) {
      const auto offset = record.seek(6).read<std::uint16_t>();
      const auto packed = record.read<std::uint32_t>();
      slots.push_back({offset, attribute == kParameter ? packed >> 18 : packed & 0xffff});
    }
  }
  std::ranges::sort(slots, {}, &KernelParameters::Slot::offset);
  if (result) result->slots = std::move(slots);
  return result;
}

std::optional<std::uint64_t> Cubin::relocation_at(std::string_view section_name, std::uint64_t offset) const {
  for (const auto& [prefix, size] : {std::pair(".rela", sizeof(Elf64_Rela)), std::pair(".rel", sizeof(Elf64_Rel))}) {
    for (ByteReader table(section(std::format("{}{}", prefix, section_name)), "a relocation table"); !table.at_end();) {
      const auto relocation = table.read_versioned<Elf64_Rela>(size);
      if (relocation.r_offset != offset) continue;
      ByteReader symbol(section(".symtab"), ".symtab");
      return symbol.seek(ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym)).read<Elf64_Sym>().st_value +
             relocation.r_addend;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Cubin::pointer_in_bank4(std::uint64_t offset) const {
  return relocation_at(".nv.constant4", offset);
}

std::optional<std::uint64_t> Cubin::pointer_in_code(const Function& function, std::uint64_t offset) const {
  const Elf64_Shdr header = sections_[function.section];
  return relocation_at(sections_.name_of(header), raw(function.start) - header.sh_addr + offset);
}

std::optional<std::string> Cubin::string_literal_at(std::uint32_t low_word) const {
  const std::vector<Elf64_Sym> all = symbols();
  const auto wanted = std::ranges::find_if(all, [&](const Elf64_Sym& symbol) {
    return static_cast<std::uint32_t>(symbol.st_value) == low_word && symbol.st_value != 0 &&
           string_at(section(".strtab"), symbol.st_name, ".strtab").starts_with("$str");
  });
  if (wanted == all.end() || wanted->st_shndx >= sections_.size()) return std::nullopt;

  // Relocation has replaced the symbol's place in its section by a device address, so only its length is left.
  std::set<std::string_view> of_that_length;
  for (const std::string_view text : split(as_text(sections_.content(sections_[wanted->st_shndx])), {"\0", 1})) {
    if (text.size() + 1 == wanted->st_size) of_that_length.insert(text);
  }
  if (of_that_length.size() != 1) return std::nullopt;
  return std::string(*of_that_length.begin());
}

std::string Cubin::fingerprint() const {
  std::set<std::uint32_t> relocated;
  for (std::uint32_t index = 1; index < sections_.size(); index++) {
    const Elf64_Shdr header = sections_[index];
    if (header.sh_type == SHT_REL || header.sh_type == SHT_RELA) relocated.insert(header.sh_info);
  }
  uLong sum = 0;
  const auto add = [&sum](ByteView bytes) { sum = bytes.empty() ? sum : crc32_z(sum, bytes.data(), bytes.size()); };
  add(section(".strtab"));
  std::uint64_t budget = image_.view.size();  // Sections of a damaged image may overlap without end.
  for (std::uint32_t index = 1; index < sections_.size(); index++) {
    const Elf64_Shdr header = sections_[index];
    if ((header.sh_flags & SHF_EXECINSTR) == 0 || header.sh_size > budget) continue;
    budget -= header.sh_size;
    add(relocated.contains(index) ? bytes_of(header.sh_size) : sections_.content(header));
  }
  return std::format("{:08x}", sum);
}

}  // namespace warpsight
