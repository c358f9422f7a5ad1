// A libcuda with an sm_61 GPU and no debugger library. STANDIN_API_MAJOR gives its Debugger API's version,
// STANDIN_WATCHDOG gives the GPU a watchdog, and STANDIN_NO_GPU takes it away.
#include <cstdio>
#include <cstdlib>

#define EXPORT extern "C" [[gnu::visibility("default")]]

EXPORT int cudbgGetAPIVersion(unsigned* major, unsigned* minor, unsigned* revision) {
  const char* chosen = std::getenv("STANDIN_API_MAJOR");
  if (chosen == nullptr) return 1;
  *major = std::strtoul(chosen, nullptr, 10);
  *minor = *revision = 0;
  return 0;
}

EXPORT int cuInit(unsigned) {
  constexpr int kNoDevice = 100;
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (std::getenv("STANDIN_NO_GPU") != nullptr) return kNoDevice;
  return visible == nullptr || *visible == '0' ? 0 : kNoDevice;
}

EXPORT int cuGetErrorName(int, const char** name) {
  *name = "CUDA_ERROR_NO_DEVICE";
  return 0;
}

EXPORT int cuDeviceGetName(char* name, int size, int) { return std::snprintf(name, size, "Old") < 0 ? 1 : 0; }

EXPORT int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

EXPORT int cuDeviceGetAttribute(int* value, int attribute, int) {
  constexpr int kHasWatchdog = 17;
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  *value = attribute == kMajor ? 6 : attribute == kMinor ? 1 : 0;
  if (attribute == kHasWatchdog && std::getenv("STANDIN_WATCHDOG") != nullptr) *value = 1;
  return 0;
}
