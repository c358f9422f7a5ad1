// A library that starts CUDA when a JVM loads it.
#include <dlfcn.h>

extern "C" [[gnu::visibility("default")]] int JNI_OnLoad(void* /*vm*/, void* /*reserved*/) {
  constexpr int kJniVersion = 0x10008;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* context = nullptr;
  reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"))(0);
  reinterpret_cast<int (*)(void**, int)>(dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0);
  return kJniVersion;
}
