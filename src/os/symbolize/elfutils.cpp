#include "os/symbolize/elfutils.h"

#include "base/failure.h"
#include "base/places.h"

namespace warpsight {

void* elfutils_library() {
  static void* const library = [] {
    void* handle = dlopen(installed_path(WARPSIGHT_LIBDW).c_str(), RTLD_LAZY);
    if (handle == nullptr) fail("cannot load libdw ({}); install warpsight again", dlerror());
    reinterpret_cast<decltype(&elf_version)>(dlsym(handle, "elf_version"))(EV_CURRENT);
    return handle;
  }();
  return library;
}

}  // namespace warpsight
