// Another tool that hooks dlsym, as a vGPU limiter does. It says what it sees. HOOK_FINDS_DLSYM chooses how it
// gets libc's function: "once" by dlvsym, "always" by dlvsym, or "in-libc" by a handle of that library.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#define EXPORT extern "C" [[gnu::visibility("default")]]

namespace {

using Dlsym = void* (*)(void*, const char*);
using LookUp = int (*)(const char*, void**, int, std::uint64_t, void*);

LookUp drivers_look_up;

Dlsym libcs_dlsym() {
  static void* kept = nullptr;
  const char* setting = std::getenv("HOOK_FINDS_DLSYM");
  const std::string_view way = setting != nullptr ? setting : "once";
  if (kept != nullptr) return reinterpret_cast<Dlsym>(kept);
  void* found = dlvsym(way == "in-libc" ? dlopen("libdl.so.2", RTLD_LAZY) : RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  if (way != "always") kept = found;
  return reinterpret_cast<Dlsym>(found);
}

int look_up(const char* name, void** function, int version, std::uint64_t flags, void* status) {
  std::printf("the hook saw %s\n", name);
  return drivers_look_up(name, function, version, flags, status);
}

}  // namespace

EXPORT void* dlsym(void* handle, const char* name) noexcept {
  void* function = libcs_dlsym()(handle, name);
  if (std::string_view(name) != "cuGetProcAddress_v2" || function == nullptr) return function;
  drivers_look_up = reinterpret_cast<LookUp>(function);
  return reinterpret_cast<void*>(look_up);
}
