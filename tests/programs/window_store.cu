// window_store FILE: once FILE exists, a kernel's last instruction is a global store into the window of shared memory,
// as after an overrun of gigabytes. That fault has no page.
#include <unistd.h>

#include "support.cuh"

__global__ void find_window(char** window) {
  __shared__ char byte;
  *window = &byte;
}

__global__ void scatter(float* out, long long wrong) { out[threadIdx.x == 41 ? wrong : 0] = 1; }

int main(int, char** argv) {
  char** window = nullptr;
  float* out = nullptr;
  cudaMalloc(&out, 256);
  cudaMallocHost(&window, sizeof *window);
  find_window<<<1, 1>>>(window);
  scatter<<<1, 64>>>(out, 0);
  cudaDeviceSynchronize();
  say_ready();
  for (int turn = 0; access(argv[1], F_OK) != 0 && turn < 6000; turn++) usleep(10000);
  scatter<<<1, 64>>>(out, reinterpret_cast<float*>(*window) - out);
  return finish();
}
