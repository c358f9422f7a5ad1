// A kernel that reads far outside its table, because one of 1,024 row numbers is wrong.
#include <cstdio>
#include <vector>

__device__ __forceinline__ float load_row(const float* table, long long row) {
  const float* entry = table + row;
  return *entry;
}

__global__ void scale_rows(float* out, const float* table, const long long* rows, float factor) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = factor * load_row(table, rows[i]);
}

int main() {
  constexpr int kCount = 1024;
  std::vector<long long> host_rows(kCount);
  for (int i = 0; i < kCount; i++) host_rows[i] = i;
  host_rows[647] = 1LL << 36;

  float* out = nullptr;
  float* table = nullptr;
  long long* rows = nullptr;
  cudaMalloc(&out, kCount * sizeof(float));
  cudaMalloc(&table, kCount * sizeof(float));
  cudaMalloc(&rows, kCount * sizeof(long long));
  cudaMemcpy(rows, host_rows.data(), kCount * sizeof(long long), cudaMemcpyHostToDevice);
  scale_rows<<<8, 128>>>(out, table, rows, 0.5F);
  const cudaError_t result = cudaDeviceSynchronize();
  std::printf("result: %s\n", cudaGetErrorName(result));
  return result == cudaSuccess ? 0 : 3;
}
