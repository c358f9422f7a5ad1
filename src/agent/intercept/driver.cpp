#include "agent/intercept/driver.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <atomic>

#include "agent/arch/processor.h"
#include "agent/support/log.h"

namespace warpsight::agent {

// musl keeps dlsym in its loader.
Dlsym real_dlsym() {
  static constinit std::atomic<void*> function = nullptr;
  if (function == nullptr && optional_dlvsym != nullptr)
    function = optional_dlvsym(RTLD_NEXT, "dlsym", arch::kOldestGlibc);
  if (function == nullptr) {
    if (const auto loader = LoadedObject::containing(pointer_to(getauxval(AT_BASE))))
      function = loader->find_export("dlsym");
  }
  return reinterpret_cast<Dlsym>(function.load());
}

bool is_driver_file(const char* path) { return std::strstr(path, "libcuda.so") != nullptr; }

bool is_debugger_file(const char* path) { return std::strstr(path, "libcudadebugger.so") != nullptr; }

void* driver_library() {
  static constinit std::atomic<void*> library = nullptr;
  if (library == nullptr) library = dlopen("libcuda.so.1", RTLD_LAZY);
  return library;
}

// Kept, so that the path of a fault needs no lock of the loader's. The first call comes before the agent has threads.
std::optional<LoadedObject> driver_object() {
  static constinit std::optional<LoadedObject> object;
  if (!object) object = LoadedObject::opened_as(driver_library());
  return object;
}

bool redirect_driver_import(const char* name, void* replacement) {
  return redirect_import(driver_object(), name, replacement);
}

void* driver_symbol(const char* name) {
  return driver_library() != nullptr ? real_dlsym()(driver_library(), name) : nullptr;
}

void log_driver_call(const char* name) { write_log(LogLevel::kTrace, "%s returned", name); }

std::uint32_t read_driver_variable(const char* name) {
  const auto* variable = static_cast<const volatile std::uint32_t*>(driver_symbol(name));
  return variable != nullptr ? *variable : 0;
}

bool does_driver_have_debugger() { return read_driver_variable("cudbgIpcFlag") != 0; }

void write_driver_variable(const char* name, std::uint32_t value) {
  write_log(LogLevel::kDebug, "%s = %u", name, value);
  if (auto* variable = static_cast<volatile std::uint32_t*>(driver_symbol(name))) *variable = value;
}

bool is_driver_ready() {
  static constinit std::atomic<void*> flag = nullptr;
  if (flag == nullptr) flag = driver_symbol("cudbgAttachHandlerAvailable");
  return flag != nullptr && *static_cast<const volatile std::uint32_t*>(flag.load()) != 0;
}

DriverResult context_error() {
  constexpr std::uintptr_t kPerThreadStream = 2;
  const DriverResult result = call_driver("cuStreamQuery", kPerThreadStream);
  return is_lasting_error(result) ? result : kSuccess;
}

}  // namespace warpsight::agent
