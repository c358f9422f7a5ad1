// origins MODE: faults and hangs whose launch site, memory and pacing are what matters. Built with host lines.
//   past-end, freed   a store beyond a block, and into one that was freed
//   graph             one kernel is captured from two places, and the second faults on replay
//   twins             one kernel is launched from two places with equal arguments, behind a hang
//   night             a job that hangs at one step of many, for at most 30 s, and again later
//   gate COUNT        COUNT launches behind a kernel that the host frees only afterwards
//   flood KIND        far more work than the queue holds, behind a hang: big, copies, graphs or per-thread
//   capture           one thread captures a graph while another is being paced
//   sleep             the GPU is idle, and the host waits for a signal
//   churn             allocates, launches and captures from ever new streams, and resets the device
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>

#include "support.cuh"

struct Big {
  char bytes[4000];
};

// The second store keeps the warp and its address alive.
__global__ void store_at(int* data, long index) {
  volatile int* place = data + index;
  *place = 1;
  for (const Nanoseconds end = now() + 100000; now() < end;) continue;
  *place = 2;
}

__global__ void wait_for_flag(const volatile int* flag) {
  for (const Nanoseconds end = now() + 30000000000ULL; *flag == 0 && now() < end;) continue;  // @wait
}

__global__ void warm_up() {}
__global__ void take_big(Big) {}

static volatile int* flag;

static void capture_twice(int* data) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  store_at<<<1, 1, 0, stream>>>(data, 0);            // @good-capture
  store_at<<<1, 1, 0, stream>>>(data, -(1L << 36));  // @bad-capture
  store_at<<<1, 1, 0, stream>>>(data, 2);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphDestroy(graph);
  cudaGraphLaunch(executable, stream);  // @replay
}

static cudaGraph_t captured(cudaStream_t stream, int kernels) {
  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < kernels; i++) warm_up<<<1, 1, 0, stream>>>();
  if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) std::exit(4);
  std::size_t nodes = 0;
  cudaGraphGetNodes(graph, nullptr, &nodes);
  if (nodes != static_cast<std::size_t>(kernels)) std::exit(5);
  return graph;
}

static cudaGraphExec_t small_graph(cudaStream_t stream, int kernels) {
  cudaGraph_t graph = captured(stream, kernels);
  cudaGraphExec_t executable = nullptr;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphDestroy(graph);
  return executable;
}

static void flood(const std::string& kind, int* data) {
  cudaStream_t stream = cudaStreamPerThread;
  if (kind != "per-thread") cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEvent_t timed = nullptr;
  cudaEventCreate(&timed);
  cudaGraphExec_t graph = small_graph(stream, 3);
  cudaGraphLaunch(graph, stream);
  wait_for_flag<<<1, 1, 0, stream>>>(flag);  // @before-flood
  say_ready();
  for (int i = 0; i < 5000; i++) {
    if (kind == "big") take_big<<<1, 1, 0, stream>>>({});
    if (kind == "per-thread") warm_up<<<1, 1, 0, stream>>>();
    if (kind == "copies") cudaEventRecord(timed, stream);
    if (kind == "graphs") cudaGraphLaunch(graph, stream);
    if (kind == "copies") cudaMemcpyAsync(data, data + 64, 64, cudaMemcpyDeviceToDevice, stream);
    if (kind == "copies") cudaMemsetAsync(data, 0, 64, stream);
  }
}

static void capture_beside_flood() {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  wait_for_flag<<<1, 1, 0, streams[0]>>>(flag);
  std::thread flooder([&] {
    for (int i = 0; i < 3000; i++) warm_up<<<1, 1, 0, streams[0]>>>();
  });
  for (int i = 0; i < 20; i++) captured(streams[1], 3000);
  *flag = 1;
  flooder.join();
}

static void night(int* data) {
  for (int step = 0; step < 400; step++) {
    store_at<<<1, 1>>>(data, step);  // @step
    if (step % 200 != 137) continue;
    *flag = 0;
    wait_for_flag<<<1, 1>>>(flag);  // @night
    cudaDeviceSynchronize();
    std::printf("passed step %d\n", step);
    std::fflush(stdout);
  }
}

static void churn() {
  for (int round = 0; round < 600; round++) {
    cudaStream_t stream = nullptr;
    int* data = nullptr;
    cudaStreamCreate(&stream);
    cudaMalloc(&data, 4096);
    for (int i = 0; i < 40; i++) warm_up<<<1, 1, 0, stream>>>();
    cudaGraphExecDestroy(small_graph(stream, 2));
    cudaStreamDestroy(stream);
    cudaFree(data);
    for (int i = 0; i < 40; i++) warm_up<<<1, 1>>>();
    if (round == 300) cudaDeviceReset();
  }
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const std::string detail = argc > 2 ? argv[2] : "";
  constexpr long kCount = 1 << 20;
  int* data = nullptr;
  int* pinned = nullptr;
  cudaMallocHost(&pinned, sizeof(int));
  cudaMalloc(&data, kCount * sizeof(int));  // @allocate
  flag = pinned;
  *flag = 0;
  std::signal(SIGUSR1, [](int) { *flag = 1; });

  // Loading a kernel waits for the GPU, so those launched behind a hang are loaded first.
  take_big<<<1, 1>>>({});
  store_at<<<1, 1>>>(data, 0);
  warm_up<<<1, 1>>>();  // @warm-up
  cudaDeviceSynchronize();

  if (mode == "past-end") store_at<<<1, 1>>>(data, kCount + 4);  // @past-end
  if (mode == "freed") {
    cudaFree(data);                // @free
    store_at<<<1, 1>>>(data, 10);  // @after-free
  }
  if (mode == "twins") {
    wait_for_flag<<<1, 1>>>(flag);  // @first-twin
    wait_for_flag<<<1, 1>>>(flag);  // @second-twin
  }
  if (mode == "gate") {
    wait_for_flag<<<1, 1>>>(flag);
    for (int i = std::stoi(detail); i > 0; i--) warm_up<<<1, 1>>>();
    *flag = 1;
  }
  if (mode == "graph") capture_twice(data);
  if (mode == "night") night(data);
  if (mode == "flood") flood(detail, data);
  if (mode == "capture") capture_beside_flood();
  if (mode == "churn") churn();
  say_ready();
  for (int i = 0; mode == "sleep" && *flag == 0 && i < 30; i++) sleep(1);  // @sleep
  return finish();
}
