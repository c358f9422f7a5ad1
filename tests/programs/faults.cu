// faults KIND [OPTION...]: raises one GPU exception. Where one thread is guilty, it is thread 13 of block 1.
//   after=SECONDS   the GPU spins that long first
//   gated           the GPU spins first, until the program gets SIGUSR1 (at most 30 s)
//   queue           the host fills the launch queue behind the faulting kernel
//   survive         the program lives on after its error, until SIGUSR2 (at most 30 s)
//   hog             most of the device's memory is in use
#include <unistd.h>

#include <cassert>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <string>

#include "support.cuh"

constexpr long long kFarAway = 1LL << 36;

__device__ __forceinline__ int thread_number() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }
__device__ __forceinline__ long long index_for(long long wrong) {
  return thread_number() == 77 ? wrong : thread_number();
}

// Keeps the warp resident, and `keep` in its registers, until the exception arrives.
__device__ __forceinline__ void linger(int* keep) {
  for (const Nanoseconds end = now() + 2000000; now() < end;) continue;
  *keep += 1;
}

__global__ void bad_store(int* data, long long wrong) {
  int* target = data + index_for(wrong);
  *static_cast<volatile int*>(target) = 1;  // @store
  linger(target);
}

__global__ void bad_load(int* data, long long wrong) {
  data[thread_number()] = data[index_for(wrong)] + 1;  // @load
}

__global__ void bad_atomic(int* data, long long wrong) {
  int* target = data + index_for(wrong);
  data[512] = atomicAdd(target, 2);  // @atomic
  linger(target);
}

__global__ void bad_last_store(int* data, long long wrong) {
  data[index_for(wrong)] = 1;  // @exited
}

__global__ void bad_last_alignment(int* data, long long wrong) {
  *reinterpret_cast<int*>(reinterpret_cast<char*>(data) + (thread_number() == 77 ? wrong : 0)) = 1;  // @last-misaligned
}

__global__ void bad_last_shared(int*, long long wrong) {
  __shared__ volatile int tile[256];
  tile[index_for(wrong)] = tile[0];  // @last-shared
}

__global__ void bad_alignment(int* data, long long wrong) {
  char* bytes = reinterpret_cast<char*>(data) + 8 * thread_number() + (thread_number() == 77 ? wrong : 0);
  *reinterpret_cast<volatile long long*>(bytes) = 1;  // @misaligned
  linger(reinterpret_cast<int*>(bytes));
}

__global__ void bad_shared(int* data, long long wrong) {
  __shared__ volatile int tile[256];
  const long long index = index_for(wrong);
  tile[index] = 1;  // @shared
  linger(data);
  data[1] = tile[index];
}

__global__ void bad_local(int* data, long long wrong) {
  volatile int scratch[256];
  const long long index = index_for(wrong);
  scratch[index] = 1;  // @local
  linger(data);
  data[1] = scratch[index];
}

__global__ void one_assert(int* data, long long wrong) {
  assert(index_for(wrong) < 256 && "index is in range");  // @assert
  linger(data);
}

__global__ void every_assert(int* data, long long wrong) {
  assert(data != nullptr);
  assert(wrong < 0);  // @assert-all
  linger(data);
}

__global__ void one_trap(int* data, long long wrong) {
  if (index_for(wrong) > 256) asm volatile("trap;");  // @trap
  linger(data);
}

__global__ void one_brkpt(int* data, long long wrong) {
  if (index_for(wrong) > 256) asm volatile("brkpt;");  // @brkpt
  linger(data);
}

__global__ void bad_barrier(int* data, long long wrong) {
  if (blockIdx.x == 1) asm volatile("bar.sync 1, %0;" ::"r"(static_cast<int>(wrong)));  // @illegal-instruction
  linger(data);
}

__device__ __noinline__ int recurse(long long depth) {
  volatile int frame[32];
  frame[depth % 32] = 1;
  return depth == 0 ? 0 : recurse(depth - 1) + frame[1];  // @recurse
}

__global__ void deep_recursion(int* data, long long wrong) {
  data[thread_number()] = recurse(thread_number() == 77 ? wrong : 1);  // @stack-overflow
}

// Each call has a line of its own: the compiler merges inlined calls that share one.
template <typename Element, int Depth>
__device__ __forceinline__ Element fetch(const Element* data, long long index) {
  if constexpr (Depth == 1) return data[index];  // @innermost-layer
  if constexpr (Depth == 2) return fetch<Element, 1>(data, index) + 1;
  if constexpr (Depth == 3) return fetch<Element, 2>(data, index) + 1;
  if constexpr (Depth == 4) return fetch<Element, 3>(data, index) + 1;
  if constexpr (Depth == 5) return fetch<Element, 4>(data, index) + 1;
  if constexpr (Depth == 6) return fetch<Element, 5>(data, index) + 1;
  if constexpr (Depth == 7) return fetch<Element, 6>(data, index) + 1;
  if constexpr (Depth == 8) return fetch<Element, 7>(data, index) + 1;
  if constexpr (Depth == 9) return fetch<Element, 8>(data, index) + 1;
  if constexpr (Depth == 10) return fetch<Element, 9>(data, index) + 1;
  if constexpr (Depth == 11) return fetch<Element, 10>(data, index) + 1;
  if constexpr (Depth == 12) return fetch<Element, 11>(data, index) + 1;
  return 0;
}

__global__ void twelve_deep(int* data, long long wrong) {
  data[thread_number()] = fetch<int, 12>(data, index_for(wrong));  // @twelve-deep
}

__global__ void __launch_bounds__(1024) crowded(int* data, long long wrong) {
  for (const Nanoseconds end = now() + (thread_number() / 32 == 32 ? 1000000 : 500000000); now() < end;) continue;
  data[0] = data[thread_number() == 1037 ? wrong : 1];  // @crowded
}

__global__ void graph_middle(int* data, long long wrong) {
  data[thread_number()] = data[index_for(data[600] < 2 ? 0 : wrong)];  // @graph
}

__global__ void count_replay(int* data) { data[600]++; }
__global__ void innocent(int* data) { data[700]++; }

__global__ void gate(const volatile int* open, Nanoseconds duration) {
  for (const Nanoseconds end = now() + duration; *open == 0 && now() < end;) continue;
}

struct Kind {
  const char* name;
  void (*kernel)(int*, long long);
  long long wrong;
};

constexpr Kind kKinds[] = {
    {"store", bad_store, kFarAway},
    {"load", bad_load, kFarAway},
    {"atomic", bad_atomic, kFarAway},
    {"exited", bad_last_store, kFarAway},
    {"last-misaligned", bad_last_alignment, 2},
    {"last-shared", bad_last_shared, 1 << 20},
    {"misaligned", bad_alignment, 2},
    {"shared", bad_shared, 1 << 20},
    {"local", bad_local, 1 << 20},
    {"assert", one_assert, 1000},
    {"assert-all", every_assert, 1000},
    {"trap", one_trap, 1000},
    {"brkpt", one_brkpt, 1000},
    {"illegal-instruction", bad_barrier, 33},
    {"stack-overflow", deep_recursion, 100000},
    {"twelve-deep", twelve_deep, kFarAway},
    {"crowded", crowded, kFarAway},
    {"graph", graph_middle, kFarAway},
    {"side-stream", bad_load, kFarAway},
    {"none", bad_load, 0},
};

static void replay_graph(const Kind& kind, int* data, cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  count_replay<<<1, 1, 0, stream>>>(data);
  kind.kernel<<<4, 64, 0, stream>>>(data, kind.wrong);
  innocent<<<1, 1, 0, stream>>>(data);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&runnable, graph);
  for (int replay = 0; replay < 3; replay++) cudaGraphLaunch(runnable, stream);
}

static void hog_memory() {
  size_t available = 0;
  size_t total = 0;
  void* block = nullptr;
  cudaMemGetInfo(&available, &total);
  if (cudaMalloc(&block, available / 10 * 8) == cudaSuccess) cudaMemset(block, 0x5a, available / 10 * 8);
}

static volatile int* gate_flag;

int main(int argc, char** argv) {
  const Kind* kind = nullptr;
  for (const Kind& candidate : kKinds) {
    if (argc > 1 && std::string(argv[1]) == candidate.name) kind = &candidate;
  }
  if (kind == nullptr) return 2;
  const std::string name = kind->name;
  double delay = 0;
  bool survives = false;
  int followers = name == "side-stream" ? 500 : 0;
  for (int i = 2; i < argc; i++) {
    const std::string option = argv[i];
    if (option.rfind("after=", 0) == 0) delay = std::strtod(argv[i] + 6, nullptr);
    if (option == "gated") delay = 30;
    if (option == "queue") followers = 5000;
    if (option == "survive") survives = true;
    if (option == "hog") hog_memory();
  }

  int* data = nullptr;
  int* flag = nullptr;
  int multiprocessors = 0;
  cudaStream_t side = nullptr;
  cudaFuncAttributes loaded{};
  cudaMalloc(&data, 4096);
  cudaMemset(data, 0, 4096);
  cudaMallocHost(&flag, sizeof(int));
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaFuncGetAttributes(&loaded, kind->kernel);
  innocent<<<1, 1>>>(data);
  cudaDeviceSynchronize();
  gate_flag = flag;
  *gate_flag = 0;
  std::signal(SIGUSR1, [](int) { *gate_flag = 1; });

  cudaStream_t stream = name == "side-stream" || name == "graph" ? side : nullptr;
  if (delay > 0) gate<<<1, 1, 0, stream>>>(flag, from_seconds(delay));
  const std::chrono::duration<double> launched = std::chrono::system_clock::now().time_since_epoch();
  std::printf("data: %p\nlaunched: %.6f\n", static_cast<void*>(data), launched.count());
  if (name == "graph") {
    replay_graph(*kind, data, stream);
  } else if (name == "crowded") {
    kind->kernel<<<2 * multiprocessors, 1024>>>(data, kind->wrong);
  } else {
    kind->kernel<<<4, 64, 0, stream>>>(data, kind->wrong);
  }
  say_ready();
  for (int i = 0; i < followers; i++) innocent<<<1, 1>>>(data);
  const int status = finish();
  if (survives) {
    std::signal(SIGUSR2, [](int) { _exit(3); });
    std::puts("surviving");
    std::fflush(stdout);
    sleep(30);
  }
  return status;
}
