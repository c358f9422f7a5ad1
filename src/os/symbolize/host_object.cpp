#include "os/symbolize/host_object.h"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>

#include "base/failure.h"
#include "base/text.h"
#include "os/symbolize/elfutils.h"
#include "os/symbolize/inline_chains.h"

namespace warpsight {
namespace {

void for_each_section(Elf* elf, auto visit) {
  for (Elf_Scn* section = nullptr; (section = ELFUTILS(elf_nextscn)(elf, section)) != nullptr;) {
    if (const Elf64_Shdr* header = ELFUTILS(elf64_getshdr)(section)) visit(section, *header);
  }
}

}  // namespace

HostObject::HostObject(Descriptor file)
    : file_(std::move(file)), elf_(ELFUTILS(elf_begin)(file_.get(), ELF_C_READ_MMAP, nullptr), ELFUTILS(elf_end)) {
  if (ELFUTILS(elf64_getehdr)(elf_.get()) == nullptr) fail("it is not a 64-bit ELF file");
}

std::optional<HostObject> HostObject::open(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return std::nullopt;
  elfutils_library();  // Its absence is an error, and must not pass for a file of another kind.
  try {
    return HostObject(Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  } catch (const Failure&) {
    return std::nullopt;
  }
}

std::optional<std::uint64_t> HostObject::address_at(std::uint64_t file_offset) const {
  std::size_t count = 0;
  const Elf64_Phdr* first = ELFUTILS(elf64_getphdr)(elf_.get());
  if (first == nullptr || ELFUTILS(elf_getphdrnum)(elf_.get(), &count) != 0) return std::nullopt;
  for (const Elf64_Phdr& segment : std::span(first, count)) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && file_offset - segment.p_offset < segment.p_filesz)
      return file_offset - segment.p_offset + segment.p_vaddr;
  }
  return std::nullopt;
}

ByteView HostObject::build_id() const {
  const void* id = nullptr;
  const ssize_t size = ELFUTILS(dwelf_elf_gnu_build_id)(elf_.get(), &id);
  return size > 0 ? ByteView(static_cast<const std::uint8_t*>(id), size) : ByteView();
}

std::optional<HostObject> HostObject::find_debug_file(const std::string& root,
                                                      const std::filesystem::path& path) const {
  const std::string id = join(build_id(), "", [](std::uint8_t byte) { return std::format("{:02x}", byte); });
  std::vector<std::string> places;
  if (!id.empty()) places.push_back(std::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)));
  GElf_Word checksum = 0;
  if (const char* name = ELFUTILS(dwelf_elf_gnu_debuglink)(elf_.get(), &checksum)) {
    const std::string folder = path.parent_path();
    for (const std::string& place : {folder, folder + "/.debug", "/usr/lib/debug" + folder})
      places.push_back(place + "/" + name);
  }
  // The file of another build would give wrong lines.
  const auto belongs = [&](const HostObject& found) {
    if (!id.empty()) return std::ranges::equal(found.build_id(), build_id());
    const SharedBytes whole = map_file(found.file_.get(), "a debug file");
    return crc32_z(0, whole.view.data(), whole.view.size()) == checksum;
  };
  for (const std::string& place : places) {
    std::optional<HostObject> found = place != path ? open(root + place) : std::nullopt;
    if (found && belongs(*found)) return found;
  }
  return std::nullopt;
}

// libdw unpacks every debug section before it reads one.
bool HostObject::is_too_large_to_unpack() const {
  constexpr std::uint64_t kLargestSection = 256 << 20;
  bool is_too_large = false;
  for_each_section(elf_.get(), [&](Elf_Scn* section, const Elf64_Shdr&) {
    const Elf64_Chdr* packed = ELFUTILS(elf64_getchdr)(section);
    is_too_large |= packed != nullptr && packed->ch_size > kLargestSection;
  });
  return is_too_large;
}

// In one pass for all addresses: PyTorch's libraries have hundreds of thousands of symbols.
void HostObject::add_symbols(InlineChains& chains) const {
  Elf_Data* table = nullptr;
  std::size_t names = 0;
  for_each_section(elf_.get(), [&](Elf_Scn* section, const Elf64_Shdr& header) {
    if (header.sh_type != SHT_SYMTAB && (header.sh_type != SHT_DYNSYM || table != nullptr)) return;
    table = ELFUTILS(elf_getdata)(section, nullptr);
    names = header.sh_link;
  });
  if (table == nullptr) return;
  for (const Elf64_Sym& symbol :
       std::span(static_cast<const Elf64_Sym*>(table->d_buf), table->d_size / sizeof(Elf64_Sym))) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    for (auto at = chains.lower_bound(symbol.st_value);
         at != chains.end() && at->first - symbol.st_value < symbol.st_size; ++at) {
      const char* found = ELFUTILS(elf_strptr)(elf_.get(), names, symbol.st_name);
      const std::string_view name = found != nullptr ? found : "";
      std::string& known = at->second.back().function;
      // A mangled name has its scope, and of two aliases the shorter is the familiar one.
      if (known.empty() || (name.starts_with("_Z") ? !known.starts_with("_Z") : name.size() < known.size()))
        known = name;
    }
  }
}

void HostObject::describe(InlineChains& chains, bool wants_lines) const {
  if (wants_lines && !is_too_large_to_unpack()) find_inline_chains(elf_.get(), chains);
  for (auto& [address, chain] : chains) chain.resize(std::max<std::size_t>(chain.size(), 1));
  add_symbols(chains);
}

}  // namespace warpsight
