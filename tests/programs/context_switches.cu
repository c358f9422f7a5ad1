// Threads that keep making the context current, until SIGUSR1 or for at most three minutes.
#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <future>
#include <vector>

#include "support.cuh"

using Clock = std::chrono::steady_clock;

static std::atomic<bool> is_told_to_end;

__global__ void empty() {}

static double longest_round(CUcontext context) {
  std::chrono::duration<double> longest{};
  for (const auto end = Clock::now() + std::chrono::minutes(3); !is_told_to_end && Clock::now() < end;) {
    const auto begun = Clock::now();
    CUcontext popped = nullptr;
    if (cuCtxPushCurrent(context) != CUDA_SUCCESS || cuCtxPopCurrent(&popped) != CUDA_SUCCESS ||
        cuCtxSetCurrent(context) != CUDA_SUCCESS || cuCtxSetCurrent(nullptr) != CUDA_SUCCESS)
      std::abort();
    longest = std::max<decltype(longest)>(longest, Clock::now() - begun);
  }
  return longest.count();
}

int main() {
  std::signal(SIGUSR1, [](int) { is_told_to_end = true; });
  empty<<<1, 1>>>();
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  std::vector<std::future<double>> threads(4);
  for (auto& thread : threads) thread = std::async(std::launch::async, longest_round, context);
  say_ready();
  double longest = 0;
  for (auto& thread : threads) longest = std::max(longest, thread.get());
  std::printf("longest round: %.3f\n", longest);
  empty<<<1, 1>>>();
  return finish();
}
