// Rank 1 of 2, linked with NCCL. It hangs in its second all-reduce until SIGUSR1.
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "nccl.h"

extern "C" {
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void**, int), cuCtxSynchronize(), cuStreamQuery(Stream);
void standin_signal(int);
}

int main() {
  constexpr Stream kStream = 0x5000;
  constexpr int kFloat16 = 6;
  alarm(120);
  void* context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  std::signal(SIGUSR1, standin_signal);
  Communicator* world = nullptr;
  UniqueId id{};
  id.bytes.back() = '!';
  int result = ncclCommInitRank(&world, 2, id, 1);
  result |= ncclAllReduce(nullptr, nullptr, 5, kFloat16, 0, world, kStream);
  cuStreamQuery(kStream);
  standin_nccl_hang();
  result |= ncclAllReduce(nullptr, nullptr, 7, kFloat16, 2, world, kStream);  // @hang
  std::puts("ready");
  std::fflush(stdout);
  result |= cuCtxSynchronize();
  std::printf(result == 0 ? "result: cudaSuccess\n" : "result: error %d\n", result);
}
