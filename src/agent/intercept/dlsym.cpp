// The agent's dlsym, and what keeps its presence from misleading the program or another library that hooks dlsym.
#include <dlfcn.h>

#include <atomic>
#include <cstring>

#include "agent/arch/trampolines.h"
#include "agent/attach/debugger_library.h"
#include "agent/attach/engine_session.h"
#include "agent/attach/exit_guard.h"
#include "agent/frameworks/nccl.h"
#include "agent/frameworks/nvrtc.h"
#include "agent/intercept/driver.h"
#include "agent/intercept/loaded_object.h"
#include "agent/intercept/lookups.h"
#include "agent/intercept/wrapped_calls.h"
#include "agent/lifecycle.h"

namespace warpsight::agent {

namespace {

// A hook that was loaded after the agent, such as a vGPU limiter's, or else libc's function.
Dlsym next_dlsym() {
  static constinit std::atomic<void*> function = nullptr;
  if (function == nullptr) function = real_dlsym()(RTLD_NEXT, "dlsym");
  return reinterpret_cast<Dlsym>(function.load());
}

// Not by RTLD_DEFAULT, which from here looks in the agent first.
void* first_definition(const char* name) { return real_dlsym()(dlopen(nullptr, RTLD_LAZY), name); }

// Null unless the program would find it without the agent, or has loaded a driver that has it.
void* definition_behind_export(const char* name) {
  if (void* next = real_dlsym()(RTLD_NEXT, name)) return next;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver != nullptr ? real_dlsym()(driver, name) : nullptr;
}

// It leaves dlerror as a failed look-up does.
void* dlsym_of_missing_call(void*, const char* name) {
  real_dlsym()(RTLD_NEXT, name);
  return nullptr;
}

void* dlsym_in_library(void* handle, const char* name) {
  void* function = next_dlsym()(handle, name);
  if (!is_agents_own(function)) return wrap_driver_function(name, function);
  return definition_behind_export(name) != nullptr ? function : dlsym_of_missing_call(handle, name);
}

void* dlsym_in_nvrtc(void* handle, const char* name) { return wrap_nvrtc(next_dlsym()(handle, name)); }

void* dlsym_in_nccl(void* handle, const char* name) { return wrap_nccl(name, next_dlsym()(handle, name)); }

// The driver has loaded a library that may register exit handlers.
void* dlsym_of_injection(void* handle, const char* name) {
  if (has_engine()) guard_debugger_library(handle);
  if (is_active()) guard_exit();
  return next_dlsym()(handle, name);
}

bool is_loaded_before_agent(const void* address) {
  bool has_passed_agent = false;
  bool is_before = false;
  LoadedObject::for_each([&](const LoadedObject& object) {
    has_passed_agent |= object.contains(reinterpret_cast<void*>(warpsight_own_dlsym));
    is_before |= !has_passed_agent && object.contains(address);
  });
  return is_before;
}

// Its calls are part of an attach or a detach, for which the program's calls may be waiting.
bool is_drivers_debugger(const void* address) {
  const auto object = LoadedObject::containing(address);
  return object && is_debugger_file(object->name());
}

void* dlvsym_for_hook(void* handle, const char* name, const char* version) {
  if (std::strcmp(name, "dlsym") == 0) return reinterpret_cast<void*>(warpsight_own_dlsym);
  return optional_dlvsym(handle, name, version);
}

// A hook that was loaded first takes every look-up, and passes it straight to libc. Its pointer is made to lead here.
void stand_behind_earlier_hook() {
  void* first = first_definition("dlsym");
  const auto hook = LoadedObject::containing(first);
  if (!hook || !is_loaded_before_agent(first) || hook->find_export("dlsym") != first) return;
  redirect_import(hook, "dlvsym", reinterpret_cast<void*>(dlvsym_for_hook));
  reinterpret_cast<Dlsym>(first)(RTLD_DEFAULT, "dlsym");  // The hook may look up libc's dlsym only at its first call.
  hook->replace_pointer(reinterpret_cast<void*>(real_dlsym()), reinterpret_cast<void*>(warpsight_own_dlsym));
}

// A program may test a weak reference to cuInit to choose between the GPU and the CPU. The loader has bound that to the
// agent's export, even where there is no driver.
void unbind_weak_references() {
  bool is_driver_loaded = false;
  LoadedObject::for_each([&](const LoadedObject& object) { is_driver_loaded |= is_driver_file(object.name()); });
  if (is_driver_loaded) return;
  LoadedObject::for_each([](const LoadedObject& object) {
    object.for_each_import([&object](const LoadedObject::Import& import) {
      if (import.is_weak && is_driver_name(import.name) && is_agents_own(*import.slot))
        object.overwrite(import.slot, nullptr);
    });
  });
}

[[gnu::constructor]] void settle_in() {
  if (optional_dlvsym != nullptr) stand_behind_earlier_hook();
  unbind_weak_references();
  // A program may compile, or make a communicator, before it starts CUDA.
  hook_nvrtc_imports();
  hook_nccl_imports();
}

}  // namespace

extern "C" [[gnu::used]] Dlsym warpsight_choose_dlsym(void* handle, const char* name, const void* caller) {
  const bool is_search = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
  if (!is_search && is_driver_name(name)) return is_drivers_debugger(caller) ? next_dlsym() : dlsym_in_library;
  if (!is_search && has_base_name(name, "InitializeInjection")) return dlsym_of_injection;
  if (!is_search && has_base_name(name, kNvrtcCreateProgram)) return dlsym_in_nvrtc;
  if (!is_search && is_nccl_name(name)) return dlsym_in_nccl;
  // A search depends on its caller, so it is passed on as it is. It finds our exports by itself, but those must not
  // make a program believe that it has the driver.
  const bool would_find_ours = is_search && variant_of(name).wrapped != nullptr &&
                               is_agents_own(first_definition(name)) &&
                               (handle == RTLD_DEFAULT || is_loaded_before_agent(caller));
  return would_find_ours && definition_behind_export(name) == nullptr ? dlsym_of_missing_call : next_dlsym();
}

}  // namespace warpsight::agent
