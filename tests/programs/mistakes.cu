// mistakes MODE: faults whose report must name the user's own line, thread or argument. Built with -G.
#include <dlfcn.h>

#include <cstdio>
#include <string_view>

__device__ __noinline__ void put(char* bytes, int offset) {
  *reinterpret_cast<float*>(bytes + offset) = 1;  // @odd-store
}

__global__ void spread(char* bytes) {
  put(bytes, threadIdx.x == 37 ? 6 : 4);
  bytes[128 + threadIdx.x] = 1;
}

__global__ void poke(char* bytes, long offset) { bytes[offset] = 1; }

static char* zeros(size_t size) {
  char* bytes = nullptr;
  cudaMalloc(&bytes, size);
  cudaMemset(bytes, 0, size);
  return bytes;
}

// The stride of the first matrix is that of its transpose. cuBLAS is loaded here, so that the build needs none.
static void multiply() {
  constexpr int kRows = 32768, kColumns = 128, kDepth = 96;
  void* library = dlopen("libcublas.so.13", RTLD_NOW);
  const auto create = reinterpret_cast<int (*)(void**)>(dlsym(library, "cublasCreate_v2"));
  const auto sgemm = reinterpret_cast<int (*)(void*, int, int, int, int, int, const float*, void*, int, void*, int,
                                              const float*, void*, int)>(dlsym(library, "cublasSgemm_v2"));
  char* tall = zeros(sizeof(float) * kRows * kDepth);  // @tall
  char* small = zeros(sizeof(float) * kDepth * kColumns);
  char* product = zeros(sizeof(float) * kRows * kColumns);
  const float one = 1, zero = 0;
  void* blas = nullptr;
  create(&blas);
  sgemm(blas, 1, 0, kRows, kColumns, kDepth, &one, tall, kRows, small, kDepth, &zero, product, kRows);  // @sgemm
}

static void run_graph(bool is_nested) {
  char* bytes = zeros(256);
  long offset = is_nested ? 1L << 36 : 0;
  void* arguments[] = {static_cast<void*>(&bytes), &offset};
  const cudaKernelNodeParams parameters{reinterpret_cast<void*>(poke), 1, 1, 0, arguments, nullptr};
  cudaGraph_t inner, outer;
  cudaGraphNode_t node, child;
  cudaGraphExec_t executable;
  cudaGraphCreate(&inner, 0);
  cudaGraphCreate(&outer, 0);
  cudaGraphAddKernelNode(&node, inner, nullptr, 0, &parameters);  // @child
  cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, inner);
  cudaGraphInstantiate(&executable, is_nested ? outer : inner);
  offset = 1L << 36;
  if (!is_nested) cudaGraphExecKernelNodeSetParams(executable, node, &parameters);  // @changed
  cudaGraphLaunch(executable, nullptr);
}

int main(int count, char** words) {
  const std::string_view mode = count > 1 ? words[1] : "";
  if (mode == "lane") spread<<<1, 64>>>(zeros(256));
  if (mode == "cublas") multiply();
  if (mode == "child" || mode == "changed") run_graph(mode == "child");
  const cudaError_t result = cudaDeviceSynchronize();
  std::printf("result: %s\n", cudaGetErrorName(result));
  return result == cudaSuccess ? 0 : 3;
}
