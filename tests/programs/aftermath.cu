// aftermath KIND WAIT [FILE]: meets a fault of faults.cu, or the one below, and prints what every kind of call
// then returns, through the runtime and through the driver. WAIT is where the host is at the fault. With FILE, it says
// "ready" and waits until that exists.
#include <cuda.h>

#define main raise_fault_and_finish
#include "faults.cu"
#undef main

// NOLINTNEXTLINE(performance-no-int-to-ptr): the wild pointer is the fault.
__global__ void bad_call(int* data, long long wrong) { reinterpret_cast<void (*)(int*)>(wrong)(data); }

__global__ void must_not_run(volatile int* mark) { *mark = 1; }

#define SHOW(call) std::printf("%s: %d\n", #call, static_cast<int>(call))

static int wait_in(const std::string& place, int* data, cudaEvent_t event) {
  static char bytes[4096];
  cudaError_t result = cudaSuccess;
  if (place == "copy") return cudaMemcpy(bytes, data, sizeof bytes, cudaMemcpyDeviceToHost);
  if (place == "free") return cudaFree(data);
  if (place == "driver") return cuCtxSynchronize();
  if (place == "event") return cudaEventSynchronize(event);
  if (place == "poll") {
    while ((result = cudaStreamQuery(nullptr)) == cudaErrorNotReady) continue;
    return result;
  }
  for (int i = 0; place == "queue" && i < 5000; i++) innocent<<<1, 1>>>(data);
  return cudaDeviceSynchronize();
}

static void show_later_calls(int* data, cudaEvent_t event, cudaStream_t stream) {
  void* block = nullptr;
  size_t size = 0;
  cudaFuncAttributes attributes{};
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  innocent<<<1, 1>>>(data);
  SHOW(cudaGetLastError());
  SHOW(cudaMalloc(&block, 64));
  SHOW(cudaMallocHost(&block, 64));
  SHOW(cudaMemsetAsync(data, 0, 4, stream));
  SHOW(cudaMemGetInfo(&size, &size));
  SHOW(cudaEventQuery(event));
  SHOW(cudaStreamWaitEvent(stream, event));
  SHOW(cudaFuncGetAttributes(&attributes, count_replay));
  SHOW(cudaDeviceGetLimit(&size, cudaLimitStackSize));
  SHOW(cudaStreamDestroy(stream));
  SHOW(cudaStreamCreate(&stream));
  SHOW(cudaEventDestroy(event));
  SHOW(cudaSetDevice(0));
  SHOW(cudaFree(nullptr));
  SHOW(cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE));
  SHOW(cuMemGetInfo(&size, &size));
  SHOW(cuStreamCreate(&stream, 0));
  SHOW(cuStreamQuery(nullptr));
  SHOW(cudaDeviceReset());
  SHOW(cudaMalloc(&block, 64));
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string name = argv[1];
  Kind kind{"invalid-pc", bad_call, 0x7000'0000'0000};
  for (const Kind& known : kKinds) kind = name == known.name ? known : kind;
  int* data = nullptr;
  int* flags = nullptr;
  cudaEvent_t event = nullptr;
  cudaStream_t stream = nullptr;
  cudaFuncAttributes loaded{};
  cudaMalloc(&data, 4096);
  cudaMallocHost(&flags, 2 * sizeof(int));
  flags[0] = flags[1] = 0;
  cudaEventCreate(&event);
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaFuncGetAttributes(&loaded, kind.kernel);
  cudaFuncGetAttributes(&loaded, must_not_run);
  innocent<<<1, 1>>>(data);
  cudaDeviceSynchronize();
  say_ready();
  for (int turn = 0; argc > 3 && access(argv[3], F_OK) != 0 && turn < 6000; turn++) usleep(10000);

  gate<<<1, 1>>>(flags, from_seconds(0.05));
  kind.kernel<<<4, 64>>>(data, kind.wrong);
  must_not_run<<<1, 1>>>(flags + 1);
  cudaEventRecord(event);
  SHOW(wait_in(argv[2], data, event));
  std::printf("the next kernel ran: %d\n", flags[1]);
  show_later_calls(data, event, stream);
  return 3;
}
