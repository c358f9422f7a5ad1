// stuck [SECONDS]: a kernel that hangs, because its first warp waits for a tile that nobody publishes.
// It gives up by itself after SECONDS (default 30).
#include <cstdio>
#include <cstdlib>

__device__ __forceinline__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__device__ __forceinline__ void wait_for_tile(const volatile int* published, unsigned long long deadline) {
  while (*published == 0 && nanoseconds() < deadline) continue;
}

__global__ void sum_tiles(const int* published, const float* tile, float* sums, unsigned long long patience) {
  __shared__ float staged[128];
  if (threadIdx.x < 32) wait_for_tile(published, nanoseconds() + patience);
  staged[threadIdx.x] = tile[threadIdx.x];
  __syncthreads();
  sums[blockIdx.x * blockDim.x + threadIdx.x] = staged[threadIdx.x] + staged[127 - threadIdx.x];
}

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 30;
  int* published = nullptr;
  float* tile = nullptr;
  float* sums = nullptr;
  cudaMalloc(&published, sizeof(int));
  cudaMemset(published, 0, sizeof(int));
  cudaMalloc(&tile, 128 * sizeof(float));
  cudaMalloc(&sums, 8 * 128 * sizeof(float));
  sum_tiles<<<8, 128>>>(published, tile, sums, static_cast<unsigned long long>(seconds * 1e9));
  std::puts("ready");
  std::fflush(stdout);
  const cudaError_t result = cudaDeviceSynchronize();
  std::printf("result: %s\n", cudaGetErrorName(result));
  return result == cudaSuccess ? 0 : 3;
}
