#include "agent/intercept/loaded_object.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <mutex>

#include "agent/support/fork_guard.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, etext;  // NOLINT(bugprone-reserved-identifier)

int iterate_objects(int (*visit)(dl_phdr_info*, std::size_t, void*), void* data) {
  const ForkGuard guard;
  return dl_iterate_phdr(visit, data);
}

bool is_agents_own(const void* address) { return address >= &__ehdr_start && address < &etext; }

std::optional<LoadedObject> LoadedObject::containing(const void* address) {
  std::optional<LoadedObject> found;
  for_each([&](const LoadedObject& object) {
    if (object.contains(address)) found = object;
  });
  return found;
}

std::optional<LoadedObject> LoadedObject::only_named(std::string_view start) {
  std::optional<LoadedObject> found;
  int count = 0;
  for_each([&](const LoadedObject& object) {
    std::string_view file = object.name();
    file.remove_prefix(file.rfind('/') + 1);
    if (!file.starts_with(start)) return;
    found = object;
    count++;
  });
  return count == 1 ? found : std::nullopt;
}

std::optional<LoadedObject> LoadedObject::opened_as(void* library) {
  link_map* map = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return std::nullopt;
  return containing(map->l_ld);
}

bool LoadedObject::has_segment(const void* address, Elf64_Word flags) const {
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
           address_of(address) - (base_ + segment.p_vaddr) < segment.p_memsz;
  });
}

Address LoadedObject::dynamic_value(Elf64_Sxword tag) const {
  const auto segment = std::ranges::find(segments_, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (segment == segments_.end()) return 0;
  for (const auto* entry = pointer_to<const Elf64_Dyn>(base_ + segment->p_vaddr); entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// glibc adds the base in place, except in a read-only table such as the vDSO's. musl never does.
Address LoadedObject::dynamic_address(Elf64_Sxword tag) const {
  const Address value = dynamic_value(tag);
  return value < base_ ? base_ + value : value;
}

std::span<const Elf64_Rela> LoadedObject::table(Elf64_Sxword start, Elf64_Sxword size) const {
  return {pointer_to<const Elf64_Rela>(dynamic_address(start)), dynamic_value(size) / sizeof(Elf64_Rela)};
}

LoadedObject::Import LoadedObject::import_of(const Elf64_Rela& relocation) const {
  const Elf64_Sym& symbol = pointer_to<const Elf64_Sym>(dynamic_address(DT_SYMTAB))[ELF64_R_SYM(relocation.r_info)];
  return {pointer_to<const char>(dynamic_address(DT_STRTAB) + symbol.st_name),
          ELF64_ST_BIND(symbol.st_info) == STB_WEAK, pointer_to<void*>(base_ + relocation.r_offset)};
}

std::span<const Elf64_Sym> LoadedObject::symbols() const {
  const auto* first = pointer_to<const Elf64_Sym>(dynamic_address(DT_SYMTAB));
  if (dynamic_value(DT_HASH) != 0) return {first, pointer_to<const Elf64_Word>(dynamic_address(DT_HASH))[1]};
  if (dynamic_value(DT_GNU_HASH) == 0) return {};
  // This table does not hold the number of symbols. They end with the chain of its highest bucket.
  const auto* header = pointer_to<const Elf64_Word>(dynamic_address(DT_GNU_HASH));
  const std::span buckets(header + 4 + (std::size_t{2} * header[2]), header[0]);
  Elf64_Word last = std::ranges::max(buckets);
  if (last == 0) return {};
  while ((buckets.data()[buckets.size() + last - header[1]] & 1) == 0) last++;
  return {first, last + 1};
}

void* LoadedObject::find_export(const char* name) const {
  void* found = nullptr;
  for_each_export([&](const char* exported, void* address) {
    if (found == nullptr && std::strcmp(exported, name) == 0) found = address;
  });
  return found;
}

bool LoadedObject::overwrite(void** slot, void* value) const {
  const Address page_size = getpagesize();
  const Address page = address_of(static_cast<void*>(slot)) & -page_size;
  // The loader makes whole pages of PT_GNU_RELRO read-only, rounding both ends down.
  const bool is_protected = std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    const Address start = base_ + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && page >= (start & -page_size) &&
           page < ((start + segment.p_memsz) & -page_size);
  });
  // Another thread could protect the same page again, before this one has written.
  static constinit SpinLock lock;
  const ForkGuard guard;
  const std::scoped_lock alone(lock);
  if (is_protected && mprotect(pointer_to(page), page_size, PROT_READ | PROT_WRITE) != 0) return false;
  *slot = value;
  if (is_protected) mprotect(pointer_to(page), page_size, PROT_READ);
  return true;
}

bool LoadedObject::redirect_export(const char* name, void* replacement) const {
  const auto* names = pointer_to<const char>(dynamic_address(DT_STRTAB));
  bool has_changed = false;
  for (const Elf64_Sym& symbol : symbols()) {
    if (symbol.st_shndx == SHN_UNDEF || std::strcmp(names + symbol.st_name, name) != 0) continue;
    const Address place = address_of(&symbol.st_value);
    void* page = pointer_to(place & -static_cast<Address>(getpagesize()));
    // Older linkers put the symbols on a page of code, which other threads may be running.
    const int rights = PROT_READ | (has_segment(page, PF_X) ? PROT_EXEC : 0) | (is_writable(page) ? PROT_WRITE : 0);
    if (mprotect(page, 1, rights | PROT_WRITE) != 0) return false;
    *pointer_to<Address>(place) = address_of(replacement) - base_;
    mprotect(page, 1, rights);
    has_changed = true;
  }
  return has_changed;
}

void LoadedObject::replace_pointer(void* from, void* to) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const Address start = (base_ + segment.p_vaddr) & -sizeof(void*);
    for (void*& word : std::span(pointer_to<void*>(start), segment.p_memsz / sizeof(void*))) {
      if (word == from) overwrite(&word, to);
    }
  }
}

// Where several objects define a name, only the loader knows which a call would reach.
static void* only_definition(const char* name) {
  void* found = nullptr;
  int count = 0;
  LoadedObject::for_each([&](const LoadedObject& object) {
    if (void* own = object.find_export(name)) {
      found = own;
      count++;
    }
  });
  return count == 1 ? found : nullptr;
}

void wrap_imports(std::string_view library_name, bool (*is_wanted)(const char*), void* (*wrap)(const char*, void*)) {
  const auto library = LoadedObject::only_named(library_name);
  if (!library) return;
  LoadedObject::for_each([&](const LoadedObject& object) {
    if (object.name() == library->name()) return;
    object.for_each_import([&](const LoadedObject::Import& import) {
      if (!is_wanted(import.name) || *import.slot == nullptr) return;
      // Until its first call, a lazily bound slot leads into the caller itself.
      void* real = object.contains(*import.slot) ? only_definition(import.name) : *import.slot;
      // Another thread may be loading the object. A slot that is not relocated yet leads nowhere.
      if (!LoadedObject::containing(real)) return;
      if (void* wrapper = wrap(import.name, real); wrapper != real) object.overwrite(import.slot, wrapper);
    });
  });
}

bool redirect_import(const std::optional<LoadedObject>& library, const char* name, void* replacement) {
  if (!library) return false;
  bool was_redirected = false;
  library->for_each_import([&](const LoadedObject::Import& import) {
    if (std::strcmp(import.name, name) == 0) was_redirected |= library->overwrite(import.slot, replacement);
  });
  return was_redirected;
}

}  // namespace warpsight::agent
