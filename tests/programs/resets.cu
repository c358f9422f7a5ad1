// Makes a context, runs a kernel and resets the device, again and again until SIGUSR1, or for at most a minute.
// With an argument it resets once at the first SIGUSR1, and faults in its new context at the second.
#include <csignal>
#include <ctime>

#include <unistd.h>

#include "support.cuh"

__global__ void dwell(Nanoseconds duration) {
  for (const Nanoseconds end = now() + duration; now() < end;) continue;
}

__global__ void store_astray(int* place) { *place = 1; }

static volatile std::sig_atomic_t signals;

static void await_signal(int number) {
  for (int turn = 0; signals < number && turn < 6000; turn++) usleep(10000);
}

static int fault_in_second_context() {
  await_signal(1);
  if (cudaDeviceReset() != cudaSuccess || cudaFree(nullptr) != cudaSuccess) return 2;
  std::puts("renewed");
  std::fflush(stdout);
  await_signal(2);
  store_astray<<<1, 1>>>(nullptr);
  return finish();
}

int main(int argc, char**) {
  std::signal(SIGUSR1, [](int) { signals = signals + 1; });
  cudaFree(nullptr);
  say_ready();
  if (argc > 1) return fault_in_second_context();
  for (const std::time_t end = std::time(nullptr) + 60; signals == 0 && std::time(nullptr) < end;) {
    dwell<<<1, 1>>>(from_seconds(0.1));
    if (cudaDeviceSynchronize() != cudaSuccess || cudaDeviceReset() != cudaSuccess) return 3;
  }
  return finish();
}
