// deadlocks MODE SECONDS: kernels that wait for something that never comes, and healthy ones that only look so.
// A deadlock cannot end, so beside those a guard kernel traps after SECONDS. The others end by themselves.
//   arrive-twice   a warp group arrives twice at one named barrier, and never at the other
//   shared-id      two warp groups use one barrier id, and one of them takes the other's place
//   warp-sync      half a warp waits for the half that polls
//   cluster        one block of a cluster polls while the other waits at the cluster's barrier
//   arrival-short, bytes-short, wrong-phase   an mbarrier that never completes the phase waited for
//   lock           a spin lock that is never freed
//   slow           one long computation with barriers
//   pipeline       a healthy producer and consumer, which mostly wait on mbarriers
//   waves          many short blocks
#include <cstdlib>
#include <string>

#include "support.cuh"

#define BARRIER(what, id, threads) asm volatile("bar." #what " " #id ", " #threads ";" ::: "memory")

__global__ void guard(Nanoseconds patience) {
  for (const Nanoseconds deadline = now() + patience; now() < deadline;) __nanosleep(1000000);
  __trap();
}

__global__ void arrive_twice(int* out) {
  if (threadIdx.x < 128) {
    BARRIER(arrive, 1, 256);
    BARRIER(arrive, 1, 256);
    BARRIER(sync, 2, 256);  // @producer-waits
    out[0] = 1;
  } else {
    __nanosleep(1000000);
    BARRIER(sync, 1, 256);  // @consumer-waits
    BARRIER(arrive, 2, 256);
    out[1] = 2;
  }
}

__global__ void shared_id(int* out) {
  if (threadIdx.x < 64) {
    BARRIER(sync, 3, 128);  // @early-pair
    out[0] = 1;
  } else {
    if (threadIdx.x >= 128) __nanosleep(1000000);
    BARRIER(sync, 3, 128);  // @late-group
    out[1] = 2;
  }
  __syncthreads();  // @rejoin
  out[2] = 3;
}

__global__ void split_warp(const volatile int* flag, int* out, unsigned mask) {
  if (threadIdx.x < 16) {
    while (*flag == 0) continue;  // @half-polls
  }
  __syncwarp(mask);  // @half-waits
  out[threadIdx.x] = 1;
}

__global__ void take_lock(int* lock, int* out) {
  if (threadIdx.x == 0) {
    while (atomicCAS(lock, 0, 1) != 0) continue;  // @lock
  }
  __syncthreads();  // @behind-lock
  out[threadIdx.x] = 1;
}

__global__ void cluster_pair(const volatile int* flag, int* out) {
#if __CUDA_ARCH__ >= 900
  if (blockIdx.x == 1) {
    while (*flag == 0) __nanosleep(100);  // @cluster-polls
  }
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  asm volatile("barrier.cluster.wait;" ::: "memory");  // @cluster-waits
#endif
  out[threadIdx.x] = *flag;
}

#if __CUDA_ARCH__ >= 900
__device__ __forceinline__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ __forceinline__ void init(unsigned barrier, unsigned count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(count) : "memory");
}

__device__ __forceinline__ void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

#define WAIT(barrier, parity)                                                                                    \
  asm volatile(                                                                                                  \
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier), \
      "r"(parity)                                                                                                \
      : "memory")
#endif

__global__ void wait_on_mbarrier(int* data, unsigned count, unsigned arrivals, unsigned promised, unsigned parity) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(16) int tile[256];
  __shared__ unsigned long long word;
  const unsigned barrier = shared_address(&word);
  if (threadIdx.x == 0) init(barrier, count);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0 && promised != 0) {
    asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(barrier), "r"(promised) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];" ::"r"(
                     shared_address(tile)),
                 "l"(data), "r"(barrier)
                 : "memory");
  }
  if (threadIdx.x < arrivals) arrive(barrier);
  __syncthreads();
  WAIT(barrier, parity);  // @mbarrier
  data[threadIdx.x] = tile[threadIdx.x];
#endif
}

__global__ void pipeline(int* out, unsigned rounds) {
#if __CUDA_ARCH__ >= 900
  __shared__ unsigned long long words[2];
  const unsigned full = shared_address(&words[0]);
  const unsigned empty = shared_address(&words[1]);
  if (threadIdx.x == 0) init(full, 32), init(empty, 32);
  __syncthreads();
  for (unsigned round = 0; round < rounds; round++) {
    if (threadIdx.x < 32) {
      arrive(full);
      WAIT(empty, round & 1);
    } else {
      WAIT(full, round & 1);
      arrive(empty);
    }
  }
#endif
  out[threadIdx.x] = static_cast<int>(rounds);
}

__global__ void slow(unsigned* out, Nanoseconds patience) {
  __shared__ unsigned values[256];
  unsigned value = threadIdx.x;
  for (const Nanoseconds deadline = now() + patience; __syncthreads_and(now() < deadline) != 0;) {
    values[threadIdx.x] = value * 2654435761U;
    __syncthreads();
    for (unsigned step = 0; step < (threadIdx.x < 32 ? 4096 : 1); step++) value += values[(value + step) % 256];
  }
  out[threadIdx.x] = value;
}

__global__ void waves(Nanoseconds each) {
  for (const Nanoseconds deadline = now() + each; now() < deadline;) continue;
}

static void launch_cluster(int* flag, int* out) {
  cudaLaunchAttribute size{};
  size.id = cudaLaunchAttributeClusterDimension;
  size.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{2, 64, 0, nullptr, &size, 1};
  cudaLaunchKernelEx(&config, cluster_pair, flag, out);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  setenv("CUDA_MODULE_LOADING", "EAGER", 1);  // Loading a kernel would wait for the guard.
  const std::string mode = argv[1];
  const double seconds = std::strtod(argv[2], nullptr);
  int* flag = nullptr;
  int* out = nullptr;
  cudaMalloc(&flag, 256);  // @flag
  cudaMalloc(&out, 4096);
  const int held[] = {0, 7};
  cudaMemcpy(flag, held, sizeof held, cudaMemcpyHostToDevice);
  std::printf("flag: %p\n", static_cast<void*>(flag));

  if (mode == "slow") {
    slow<<<2, 256>>>(reinterpret_cast<unsigned*>(out), from_seconds(seconds));
  } else if (mode == "waves") {
    waves<<<static_cast<unsigned>(seconds * 100 * 264), 1024>>>(from_seconds(0.01));
  } else {
    cudaStream_t beside = nullptr;
    cudaStreamCreateWithFlags(&beside, cudaStreamNonBlocking);
    guard<<<1, 1, 0, beside>>>(from_seconds(seconds));
  }
  if (mode == "arrive-twice") arrive_twice<<<2, 256>>>(out);  // @launch-arrive-twice
  if (mode == "shared-id") shared_id<<<1, 192>>>(out);
  if (mode == "warp-sync") split_warp<<<1, 32>>>(flag, out, ~0U);
  if (mode == "lock") take_lock<<<2, 64>>>(flag + 1, out);
  if (mode == "cluster") launch_cluster(flag, out);
  if (mode == "arrival-short") wait_on_mbarrier<<<1, 64>>>(out, 5, 4, 0, 0);
  if (mode == "bytes-short") wait_on_mbarrier<<<1, 64>>>(out, 1, 1, 768, 0);
  if (mode == "wrong-phase") wait_on_mbarrier<<<1, 64>>>(out, 3, 3, 0, 1);
  if (mode == "pipeline") pipeline<<<1, 64>>>(out, ~0U);
  say_ready();
  return finish();  // @finish
}
