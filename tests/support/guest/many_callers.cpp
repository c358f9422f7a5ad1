// Calls the driver from many threads at once, until SIGUSR1. It is linked to an agent that has ThreadSanitizer.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <thread>
#include <vector>

using Handle = std::uintptr_t;

extern "C" {
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void**, int), cuStreamQuery(Handle), cuStreamDestroy_v2(Handle);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**);
int cuMemAlloc_v2(Handle*, std::size_t), cuMemFree_v2(Handle), cuGraphLaunch(Handle, Handle), cuFuncLoad(void*);
int cuMemAllocAsync(Handle*, std::size_t, Handle), cuMemFreeAsync(Handle, Handle);
void* standin_kernel(const char*, int, const std::size_t*);
}

namespace {

constexpr Handle kSharedStream = 0x5000;
constexpr Handle kPerThreadStream = 2;
constexpr std::size_t kPointerSize = 8;

std::atomic<bool> is_done;

void launch(void* kernel, Handle stream, void* block) {
  for (int count = 0; count < 50; count++) cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, &block, nullptr);
}

void work(Handle own) {
  void* kernel = standin_kernel("_Z4stepPf", 1, &kPointerSize);
  while (!is_done) {
    Handle block = own << 20;
    cuMemAlloc_v2(&block, 4096);
    for (const Handle stream : {own, kSharedStream, Handle{0}}) launch(kernel, stream, &block);
    std::thread(launch, kernel, kPerThreadStream, &block).join();
    cuGraphLaunch(1, own);
    cuStreamQuery(kSharedStream);
    cuMemFree_v2(block);
    cuMemAllocAsync(&block, 4096, own);
    cuMemFreeAsync(block, own);
    cuStreamDestroy_v2(own);
    cuFuncLoad(kernel);
  }
}

}  // namespace

int main() {
  alarm(120);
  std::signal(SIGUSR1, [](int) { is_done = true; });
  void* context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  std::vector<std::jthread> threads;
  for (const Handle own : {0x6000, 0x7000, 0x8000, 0x9000}) threads.emplace_back(work, own);
  std::puts("ready");
  std::fflush(stdout);
  threads.clear();
  std::puts("result: cudaSuccess");
}
