#include "os/process/address_space.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"
#include "os/process/process.h"

namespace warpsight {

std::vector<Mapping> parse_mappings(std::string_view text) {
  std::vector<Mapping> mappings;
  for (const std::string_view line : split(text, "\n")) {
    // "7f5a1c000000-7f5a1c021000 r-xp 00026000 fe:01 1234   /usr/lib/libc.so.6"
    const std::vector<std::string_view> words = split(line, " ");
    if (words.size() < 5) continue;
    mappings.push_back({leading_number<std::uint64_t>(words[0], 16),
                        leading_number<std::uint64_t>(words[0].substr(words[0].find('-') + 1), 16),
                        leading_number<std::uint64_t>(words[2], 16), words[1].find('x') != std::string_view::npos,
                        words.size() > 5 ? std::string(words[5].begin(), line.end()) : ""});
  }
  return mappings;
}

AddressSpace::AddressSpace(pid_t pid, Access access)
    : pid_(pid),
      memory_(open(proc_path(pid, "mem").c_str(), (access == Access::kRead ? O_RDONLY : O_RDWR) | O_CLOEXEC)) {
  if (!memory_) fail("its memory cannot be opened ({})", error_text(errno));
  read_ = [this](std::uint64_t address, std::size_t size) {
    Bytes bytes(size);
    if (size > 0 && pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address)) != static_cast<ssize_t>(size))
      fail("its memory at {:#x} cannot be read", address);
    return bytes;
  };
  mappings_ = parse_mappings(read_text(proc_path(pid, "maps")).value_or(""));
}

std::string AddressSpace::read_string(std::uint64_t address) const {
  constexpr std::size_t kStep = 256;  // Aligned, so that no read crosses into a page that may be missing.
  constexpr std::size_t kLongest = 1 << 17;
  std::string text;
  while (text.find('\0') == std::string::npos && text.size() < kLongest) {
    const std::uint64_t next = address + text.size();
    text += as_text(read_(next, kStep - (next % kStep)));
  }
  return text.substr(0, text.find('\0'));
}

void AddressSpace::write(std::uint64_t address, ByteView bytes) const {
  if (pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) !=
      static_cast<ssize_t>(bytes.size()))
    fail("its memory at {:#x} cannot be written", address);
}

const Mapping* AddressSpace::mapping_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

const LoadedObject* AddressSpace::object_at(std::uint64_t address) {
  const Mapping* first = mapping_at(address);
  if (first == nullptr || first->path.empty()) return nullptr;
  // Its segments follow one another, and more than one may begin in the file's first page.
  const auto continues = [](const Mapping* part) {
    return part[-1].path == part->path && (part->offset != 0 || (part[-1].offset == 0 && part[-1].end == part->start));
  };
  while (first != mappings_.data() && continues(first)) first--;
  try {
    return &objects_.try_emplace(first->start, read_, first->start, first->file_name()).first->second;
  } catch (const Failure&) {
    return nullptr;
  }
}

const LoadedObject* AddressSpace::executable() { return object_at(auxiliary_value(pid_, AT_ENTRY).value_or(0)); }

std::uint64_t AddressSpace::symbol_in(std::initializer_list<std::string_view> files, std::string_view name) {
  for (const Mapping& mapping : mappings_) {
    const auto is_its_name = [&mapping](std::string_view file) { return mapping.file_name().starts_with(file); };
    if (!mapping.is_executable || std::ranges::none_of(files, is_its_name)) continue;
    const LoadedObject* object = object_at(mapping.start);
    if (const std::uint64_t address = object != nullptr ? object->symbol(name) : 0) return address;
  }
  return 0;
}

std::optional<std::uint64_t> auxiliary_value(pid_t pid, std::uint64_t type) {
  const std::string vector = read_text(proc_path(pid, "auxv")).value_or("");
  for (ByteReader reader(bytes_in(vector), "auxv"); reader.remaining() >= sizeof(Elf64_auxv_t);) {
    if (const auto entry = reader.read<Elf64_auxv_t>(); entry.a_type == type) return entry.a_un.a_val;
  }
  return std::nullopt;
}

}  // namespace warpsight
