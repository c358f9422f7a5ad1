#pragma once

#include <link.h>

#include <optional>
#include <span>
#include <string_view>

#include "agent/arch/processor.h"
#include "agent/support/memory.h"

namespace warpsight::agent {

// dl_iterate_phdr, under a ForkGuard.
int iterate_objects(int (*visit)(dl_phdr_info*, std::size_t, void*), void* data);

// The program or one of its shared libraries, as the loader has mapped it.
class LoadedObject {
 public:
  // A place in the global offset table, through which the object reaches a symbol of another.
  struct Import {
    const char* name;
    bool is_weak;
    void** slot;
  };

  explicit LoadedObject(const dl_phdr_info& info)
      : name_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  // In the order of loading. No library is unloaded meanwhile, and `visit` must not call the loader.
  template <typename Visit>
  static void for_each(Visit visit) {
    const auto call = [](dl_phdr_info* info, std::size_t, void* data) {
      (*static_cast<Visit*>(data))(LoadedObject(*info));
      return 0;
    };
    iterate_objects(call, &visit);
  }

  static std::optional<LoadedObject> containing(const void* address);
  // The one whose file name starts so. Null if there are several.
  static std::optional<LoadedObject> only_named(std::string_view start);
  // `library` is a handle from dlopen, or null.
  static std::optional<LoadedObject> opened_as(void* library);

  const char* name() const { return name_; }
  Address base() const { return base_; }
  bool contains(const void* address) const { return has_segment(address, 0); }
  bool is_writable(const void* address) const { return has_segment(address, PF_W); }

  // The object's own definition, or null. Unlike dlsym, this takes no lock.
  void* find_export(const char* name) const;

  template <typename Visit>
  void for_each_export(Visit visit) const {
    const auto* names = pointer_to<const char>(dynamic_address(DT_STRTAB));
    for (const Elf64_Sym& symbol : symbols()) {
      if (symbol.st_shndx != SHN_UNDEF) visit(names + symbol.st_name, pointer_to(base_ + symbol.st_value));
    }
  }

  template <typename Visit>
  void for_each_import(Visit visit) const {
    for (const auto relocations : {table(DT_JMPREL, DT_PLTRELSZ), table(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation : relocations) {
        if (arch::is_import(relocation)) visit(import_of(relocation));
      }
    }
  }

  // Lifts the loader's write protection for the moment, where there is one.
  bool overwrite(void** slot, void* value) const;

  // Makes the loader bind a name that this object defines to `replacement` from now on.
  bool redirect_export(const char* name, void* replacement) const;

  // Replaces a pointer wherever the object's variables hold it.
  void replace_pointer(void* from, void* to) const;

 private:
  bool has_segment(const void* address, Elf64_Word flags) const;
  std::span<const Elf64_Sym> symbols() const;
  Address dynamic_value(Elf64_Sxword tag) const;
  Address dynamic_address(Elf64_Sxword tag) const;
  std::span<const Elf64_Rela> table(Elf64_Sxword start, Elf64_Sxword size) const;
  Import import_of(const Elf64_Rela& relocation) const;

  const char* name_;
  Address base_;
  std::span<const Elf64_Phdr> segments_;
};

// Makes one library, and no other, call `replacement` where it calls the function `name`. False if it never does.
bool redirect_import(const std::optional<LoadedObject>& library, const char* name, void* replacement);

// Makes all other objects call what `wrap` gives for each of a library's functions that `is_wanted`. It does nothing
// unless there is one library whose file name starts so.
void wrap_imports(std::string_view library_name, bool (*is_wanted)(const char*), void* (*wrap)(const char*, void*));

// True for an address in the agent itself.
bool is_agents_own(const void* address);

}  // namespace warpsight::agent
