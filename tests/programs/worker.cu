// worker sum | rate | init: healthy programs. Sum and init also end at SIGUSR1.
//   sum    repeats one computation for at most three minutes, and checks that every round gives the first one's result
//   rate   measures empty launches a second, once for each empty line of its input
//   init   starts the driver but makes no context
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <string>

#include "support.cuh"

__device__ __noinline__ unsigned mix(unsigned value) { return (value ^ (value >> 15)) * 2654435761U + 1; }

__global__ void churn(unsigned* total) {
  __shared__ unsigned values[256];
  unsigned value = blockIdx.x * blockDim.x + threadIdx.x;
  for (int step = 0; step < 200; step++) {
    values[threadIdx.x] = mix(value);
    __syncthreads();
    value += values[(threadIdx.x + step) % 256];
    __syncthreads();
  }
  atomicAdd(total, value);
}

__global__ void empty() {}

using Clock = std::chrono::steady_clock;

static volatile std::sig_atomic_t is_told_to_end;

static double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

static unsigned one_round(unsigned* total) {
  unsigned result = 0;
  cudaMemset(total, 0, sizeof *total);
  for (int i = 0; i < 10; i++) churn<<<16, 256>>>(total);
  cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost);
  return result;
}

static void repeat_sum() {
  unsigned* total = nullptr;
  cudaMalloc(&total, sizeof *total);
  const unsigned expected = one_round(total);
  say_ready();
  long rounds = 0;
  long wrong = 0;
  double longest = 0;
  for (const auto start = Clock::now(); is_told_to_end == 0 && seconds_since(start) < 180; rounds++) {
    const auto begun = Clock::now();
    wrong += one_round(total) != expected;
    longest = std::max(longest, seconds_since(begun));
  }
  std::printf("rounds: %ld\nwrong: %ld\nlongest round: %.3f\n", rounds, wrong, longest);
}

static void print_rates() {
  constexpr int kLaunches = 4000;
  const auto launch = [](int count) {
    for (int i = 1; i <= count; i++) {
      empty<<<1, 1>>>();
      if (i % 100 == 0) cudaDeviceSynchronize();
    }
  };
  launch(100);
  say_ready();
  while (std::getchar() == '\n') {
    launch(500);  // Another process has had the core and the GPU.
    const auto start = Clock::now();
    launch(kLaunches);
    std::printf("rate: %.0f\n", kLaunches / seconds_since(start));
    std::fflush(stdout);
  }
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  std::signal(SIGUSR1, [](int) { is_told_to_end = 1; });
  if (mode == "sum") repeat_sum();
  if (mode == "rate") print_rates();
  if (mode == "init") {
    int devices = 0;
    cudaGetDeviceCount(&devices);
    say_ready();
    for (int i = 0; is_told_to_end == 0 && i < 3000; i++) usleep(10000);
  }
  return finish();
}
