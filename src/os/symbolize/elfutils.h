#pragma once

#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

namespace warpsight {

// libdw, and through it libelf. They are loaded at first use, and not linked, so that the command is still one file
// that --inject can copy into a container, and so that no engine has them. Fails if they are missing.
void* elfutils_library();

template <typename Function>
Function elfutils_function(const char* name) {
  return reinterpret_cast<Function>(dlsym(elfutils_library(), name));
}

}  // namespace warpsight

// ELFUTILS(dwarf_tag)(&entry)
#define ELFUTILS(name)                                                                   \
  [] {                                                                                   \
    static const auto function = warpsight::elfutils_function<decltype(&::name)>(#name); \
    return function;                                                                     \
  }()
