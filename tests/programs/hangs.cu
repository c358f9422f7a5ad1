// hangs MODE SECONDS: kernels that spin until SECONDS have passed or the program gets SIGUSR1.
//   full    every warp slot of the GPU, in a function that is not inlined
//   calls   one function reached from three call sites, by diverged lanes and through recursion
//   two     two kernels on two streams, with three-dimensional shapes
//   loop    a loop that begins straight after a barrier
//   queue   one block, while the host fills the launch queue
//   idle    no kernel at all
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "support.cuh"

struct Patience {
  const volatile int* stop;
  Nanoseconds duration;
};

__device__ __noinline__ int spin(const volatile int* stop, Nanoseconds deadline) {
  int turns = 0;
  while (*stop == 0 && now() < deadline) turns++;  // @spin
  return turns;
}

__device__ __noinline__ int descend(int depth, const volatile int* stop, Nanoseconds deadline) {
  if (depth == 0) return spin(stop, deadline) ^ 5;       // @descend-bottom
  const int below = descend(depth - 1, stop, deadline);  // @descend-again
  return below * below + depth;
}

__global__ void __launch_bounds__(1024) fill_gpu(Patience patience, int* out) {
  *out = spin(patience.stop, now() + patience.duration);  // @fill
}

__global__ void three_callers(Patience patience, int* out) {
  const Nanoseconds deadline = now() + patience.duration;
  if (threadIdx.x < 8) {
    out[0] = spin(patience.stop, deadline) + 1;  // @first-caller
  } else if (threadIdx.x < 64) {
    out[threadIdx.x] = spin(patience.stop, deadline + 1) * 3;  // @second-caller
  } else {
    out[2] = descend(static_cast<int>(gridDim.x), patience.stop, deadline);  // @third-caller
  }
}

template <typename Element, int Width>
__global__ void shaped(Patience patience, Element* out) {
  const Nanoseconds deadline = now() + patience.duration;
  while (*patience.stop == 0 && now() < deadline) continue;  // @shaped
  *out = Width;
}

__global__ void loop_after_barrier(Patience patience) {
  const Nanoseconds deadline = now() + patience.duration;
  __syncthreads();
  while (now() < deadline && *patience.stop == 0) continue;  // @after-barrier
}

__global__ void empty() {}

static volatile int* stop_flag;

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string mode = argv[1];
  const double seconds = std::strtod(argv[2], nullptr);
  int* flag = nullptr;
  int* out = nullptr;
  int multiprocessors = 0;
  cudaMallocHost(&flag, sizeof(int));
  cudaMalloc(&out, 4096);
  cudaMemset(out, 0, 4096);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  stop_flag = flag;
  *stop_flag = 0;
  std::signal(SIGUSR1, [](int) { *stop_flag = 1; });
  const Patience patience{flag, from_seconds(seconds)};

  // Loading a kernel waits for the GPU, so those launched behind a spinning one are loaded first.
  empty<<<1, 1>>>();
  shaped<float, 8><<<1, 1>>>({flag, 0}, reinterpret_cast<float*>(out));
  cudaDeviceSynchronize();

  // A full GPU polls device memory, which keeps the bus free; only time ends it.
  if (mode == "full") fill_gpu<<<2 * multiprocessors, 1024>>>({out + 512, patience.duration}, out);
  if (mode == "calls") three_callers<<<2, 96>>>(patience, out);
  if (mode == "loop") loop_after_barrier<<<16, 256>>>(patience);
  if (mode == "queue") shaped<int, 4><<<1, 64>>>(patience, out);
  if (mode == "two") {
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    shaped<int, 4><<<dim3(2, 3, 1), dim3(5, 4, 2), 0, streams[0]>>>(patience, out);
    shaped<float, 8><<<dim3(1, 1, 2), 32, 0, streams[1]>>>(patience, reinterpret_cast<float*>(out));
  }
  say_ready();
  for (int i = 0; mode == "queue" && i < 20000; i++) empty<<<1, 1>>>();
  for (int i = 0; mode == "idle" && *stop_flag == 0 && i < seconds * 100; i++) usleep(10000);
  return finish();
}
