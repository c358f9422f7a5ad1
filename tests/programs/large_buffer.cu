// large_buffer COUNT: fills that many floats with 0 to 999 over and over, then spoils two. It is built with -G.
#include <cmath>
#include <cstdlib>

#include "support.cuh"

__global__ void fill(float* numbers, size_t count) {
  for (size_t at = (blockIdx.x * blockDim.x) + threadIdx.x; at < count; at += gridDim.x * blockDim.x)
    numbers[at] = static_cast<float>(at % 1000);
}

__global__ void spoil(float* numbers, size_t count) {
  numbers[count / 2] = NAN;
  numbers[count - 1] = -INFINITY;
}

__global__ void consume(float* numbers) { atomicAdd(numbers, numbers[1]); }  // @consume

int main(int argc, char** argv) {
  const size_t count = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1000;
  float* numbers = nullptr;
  cudaMalloc(&numbers, count * sizeof(float));
  fill<<<1024, 256>>>(numbers, count);
  spoil<<<1, 1>>>(numbers, count);
  consume<<<1, 1>>>(numbers);
  say_ready();
  return finish();
}
