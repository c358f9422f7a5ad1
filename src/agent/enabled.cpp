// Starts an agent that the program has loaded itself, with RTLD_GLOBAL, as Python's warpsight.enable() does.
#include <dlfcn.h>

#include "agent/arch/trampolines.h"
#include "agent/intercept/driver.h"
#include "agent/intercept/loaded_object.h"
#include "agent/intercept/wrapped_calls.h"

namespace warpsight::agent {

// Puts the agent where LD_PRELOAD would have put it. Libraries that are loaded from now on find its exports of the
// driver's functions by themselves, but would find libc's dlsym first. Returns 0, or 1 if that could not be changed.
extern "C" [[gnu::visibility("default")]] int warpsight_enable() {
  void* const own_dlsym = reinterpret_cast<void*>(warpsight_own_dlsym);
  void* const libcs_dlsym = reinterpret_cast<void*>(real_dlsym());
  const auto libc = LoadedObject::containing(libcs_dlsym);
  const auto agent = LoadedObject::containing(own_dlsym);
  // The agent looks for the dlsym behind its own only once, so that must be before libc's leads back here.
  warpsight_own_dlsym(RTLD_DEFAULT, "dlsym");
  if (!libc || !agent || !libc->redirect_export("dlsym", own_dlsym)) return 1;
  LoadedObject::for_each([&](const LoadedObject& object) {
    if (object.name() == agent->name() || is_driver_file(object.name())) return;
    object.for_each_import([&](const LoadedObject::Import& import) {
      const bool is_wanted =
          *import.slot != nullptr && (is_driver_name(import.name) || std::strcmp(import.name, "dlsym") == 0);
      if (void* own = is_wanted ? agent->find_export(import.name) : nullptr) object.overwrite(import.slot, own);
    });
  });
  return 0;
}

}  // namespace warpsight::agent
