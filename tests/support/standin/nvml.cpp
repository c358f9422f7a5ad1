// An NVML with two GPUs. STANDIN_NVML_PID has a context on the second, and STANDIN_MPS_PID is an MPS client there.
// With STANDIN_NVML_STALLS it does not answer.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define EXPORT extern "C" [[gnu::visibility("default")]]

namespace {

int list(const char* variable, std::uintptr_t device, unsigned* count, unsigned* first_pid) {
  const char* pid = std::getenv(variable);
  *count = pid != nullptr && device == 1 ? 1 : 0;
  if (*count != 0) *first_pid = std::strtoul(pid, nullptr, 10);
  return 0;
}

}  // namespace

EXPORT int nvmlInit_v2() { return std::getenv("STANDIN_NVML_STALLS") != nullptr ? static_cast<int>(sleep(60)) : 0; }

EXPORT int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return 0;
}

EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, std::uintptr_t* device) {
  *device = index;
  return 0;
}

EXPORT int nvmlDeviceGetPciInfo_v3(std::uintptr_t device, char* address) {
  return std::snprintf(address, 16, "0000:0%d:00.0", static_cast<int>(device & 1)) < 0 ? 1 : 0;
}

EXPORT int nvmlDeviceGetComputeRunningProcesses_v3(std::uintptr_t device, unsigned* count, unsigned* processes) {
  return list("STANDIN_NVML_PID", device, count, processes);
}

EXPORT int nvmlDeviceGetMPSComputeRunningProcesses_v3(std::uintptr_t device, unsigned* count, unsigned* processes) {
  return list("STANDIN_MPS_PID", device, count, processes);
}
