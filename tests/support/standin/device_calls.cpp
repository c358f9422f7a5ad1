// The driver calls that only `doctor` and an injected agent make, and the driver's own thread.
#include <poll.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "shared_state.h"

#define EXPORT extern "C" [[gnu::visibility("default")]]

extern "C" void standin_signal();

EXPORT int cuDeviceGetName(char* name, int size, int) { return std::snprintf(name, size, "Stand-in") < 0 ? 1 : 0; }

EXPORT int cuDevicePrimaryCtxGetState(int device, unsigned*, int* is_in_use) {
  *is_in_use = device == 0 ? 1 : 0;
  return 0;
}

EXPORT int cuDevicePrimaryCtxRelease_v2(int) { return 0; }

static std::atomic<int> resets;
EXPORT int standin_count_resets() { return resets; }

// The real one can hang, or crash the program later, if it meets an attach or a detach.
EXPORT int cuDevicePrimaryCtxReset_v2(int) {
  const standin::SharedState& state = standin::program_state();
  const bool was_attached = state.is_attached;
  poll(nullptr, 0, 50);
  resets++;
  state.record(was_attached || state.is_attached ? "reset while attached" : "reset");
  return 0;
}

EXPORT int cuModuleLoadData(void**, const void*) { return 0; }

EXPORT int cuModuleGetFunction(void** function, void*, const char* name) {
  *function = standin::checks_kernel(name);
  return 0;
}

EXPORT int cuMemHostAlloc(void** memory, std::size_t size, unsigned) {
  *memory = std::calloc(1, size);
  return 0;
}

// Plays the doctor's kernel, which sets its first flag and runs until the second is set.
extern "C" int standin_launch_doctors_kernel(void** arguments) {
  std::thread([flags = *static_cast<std::atomic<std::uint32_t>**>(arguments[0])] {
    for (flags[0] = 1; flags[1] == 0;) poll(nullptr, 0, 1);
    standin_signal();
  }).detach();
  return 0;
}

// The real driver starts one with its first context.
EXPORT void standin_start_event_thread() {
  const auto wait_for_events = [](void*) -> void* {
    while (true) poll(nullptr, 0, 100);
  };
  pthread_t thread{};
  pthread_create(&thread, nullptr, wait_for_events, nullptr);
  pthread_setname_np(thread, "cuda-EvtHandlr");
}
