// Shared by the test programs. Each prints "ready" once its GPU work is under way and "result: ERROR" at its end.
// Tests find lines by the "@name" comments. The dumps in tests/fixtures hold the line numbers of these files.
#pragma once

#include <cstdio>

using Nanoseconds = unsigned long long;

__device__ __forceinline__ Nanoseconds now() {
  Nanoseconds time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

inline Nanoseconds from_seconds(double seconds) { return static_cast<Nanoseconds>(seconds * 1e9); }

inline void say_ready() {
  std::puts("ready");
  std::fflush(stdout);
}

inline int finish() {
  const cudaError_t result = cudaDeviceSynchronize();
  std::printf("result: %s\n", cudaGetErrorName(result));
  std::fflush(stdout);
  return result == cudaSuccess ? 0 : 3;
}
