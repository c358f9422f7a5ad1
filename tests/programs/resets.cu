// Makes a context, runs a kernel and resets the device, again and again until SIGUSR1, or for at most a minute.
#include <csignal>
#include <ctime>

#include "support.cuh"

__global__ void dwell(Nanoseconds duration) {
  for (const Nanoseconds end = now() + duration; now() < end;) continue;
}

static volatile std::sig_atomic_t is_told_to_end;

int main() {
  std::signal(SIGUSR1, [](int) { is_told_to_end = 1; });
  cudaFree(nullptr);
  say_ready();
  for (const std::time_t end = std::time(nullptr) + 60; is_told_to_end == 0 && std::time(nullptr) < end;) {
    dwell<<<1, 1>>>(from_seconds(0.1));
    if (cudaDeviceSynchronize() != cudaSuccess || cudaDeviceReset() != cudaSuccess) return 3;
  }
  return finish();
}
