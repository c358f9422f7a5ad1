#include "agent/intercept/dispatch_table.h"

#include <dlfcn.h>

#include <atomic>

#include "agent/arch/instructions.h"
#include "agent/intercept/driver.h"
#include "agent/intercept/lookups.h"
#include "agent/intercept/wrapped_calls.h"

namespace warpsight::agent {
namespace {

constinit std::optional<LoadedObject> driver;
constinit std::optional<LoadedObject> debugger_library;
constinit std::atomic<bool> is_intercepted = false;

bool intercept(const LoadedObject& library, const char* name, const void* stub) {
  const Wrapped* wrapped = variant_of(name).wrapped;
  // A look-up gives stubs, which need no second wrapper.
  if (wrapped == nullptr || wrapped->role == Role::kLookUp || wrapped->role == Role::kInit) return false;
  void** slot = arch::dispatch_slot(stub);
  if (!library.is_writable(static_cast<void*>(slot)) || !library.contains(*slot)) return false;
  return library.overwrite(slot, wrap_driver_function(name, *slot));
}

}  // namespace

bool intercept_dispatch_table() {
  driver = driver_object();
  debugger_library = LoadedObject::opened_as(dlopen("libcudadebugger.so.1", RTLD_LAZY | RTLD_NOLOAD));
  if (!driver) return false;
  is_intercepted = true;
  bool has_any = false;
  const LoadedObject& library = *driver;
  library.for_each_export([&](const char* name, void* stub) { has_any |= intercept(library, name, stub); });
  return has_any;
}

bool is_internal_call(Address frame) {
  if (!is_intercepted || !driver) return false;
  // The stub keeps a frame pointer, as the wrapper does, and a frame starts with its caller's and the return address.
  const void* caller = pointer_to(load(OwnMemory(), frame + 8));
  if (driver->contains(caller)) caller = pointer_to(load(OwnMemory(), load(OwnMemory(), frame) + 8));
  return is_agents_own(caller) || driver->contains(caller) || (debugger_library && debugger_library->contains(caller));
}

}  // namespace warpsight::agent
