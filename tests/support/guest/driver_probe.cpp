// Looks for the driver in each way that a program with a CPU fallback does, without loading it.
#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>

extern "C" [[gnu::weak]] int cuInit(unsigned);

int main() {
  void* own = dlopen(nullptr, RTLD_LAZY);
  std::printf("weak %d\n", static_cast<int>(cuInit != nullptr));
  for (void* handle : {RTLD_DEFAULT, RTLD_NEXT, own}) {
    const bool is_found = dlsym(handle, "cuInit") != nullptr;
    std::printf("found %d, error %d\n", static_cast<int>(is_found), static_cast<int>(dlerror() != nullptr));
  }
}
