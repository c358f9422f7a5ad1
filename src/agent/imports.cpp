#include "agent/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

namespace warpsight::agent {
namespace {

// The loader makes whole pages of PT_GNU_RELRO read-only, rounding both ends down.
bool is_read_only(std::uintptr_t page) {
  const auto check = [](dl_phdr_info* object, std::size_t, void* wanted) -> int {
    const std::uintptr_t address = *static_cast<std::uintptr_t*>(wanted);
    const std::uintptr_t mask = -static_cast<std::uintptr_t>(getpagesize());
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO && address >= (start & mask) && address < ((start + segment.p_memsz) & mask))
        return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(check, &page) != 0;
}

template <typename T>
T* at(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers.
}

bool overwrite(std::uintptr_t slot, void* value) {
  const std::size_t page_size = getpagesize();
  const std::uintptr_t page = slot & -page_size;
  const bool is_protected = is_read_only(page);
  if (is_protected && mprotect(at<void>(page), page_size, PROT_READ | PROT_WRITE) != 0) return false;
  *at<void*>(slot) = value;
  if (is_protected) mprotect(at<void>(page), page_size, PROT_READ);
  return true;
}

std::uintptr_t dynamic_value(const link_map& map, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = map.l_ld; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

}  // namespace

bool redirect_import(void* library, const char* name, void* replacement) {
  link_map* map = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return false;
  const auto* symbols = at<const Elf64_Sym>(dynamic_value(*map, DT_SYMTAB));
  const auto* names = at<const char>(dynamic_value(*map, DT_STRTAB));
  bool was_redirected = false;
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    const std::span relocations(at<const Elf64_Rela>(dynamic_value(*map, table)),
                                dynamic_value(*map, size) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : relocations) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      if (std::strcmp(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name, name) != 0) continue;
      was_redirected |= overwrite(map->l_addr + relocation.r_offset, replacement);
    }
  }
  return was_redirected;
}

}  // namespace warpsight::agent
