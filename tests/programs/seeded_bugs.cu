// seeded_bugs NAME: one bug for each name. Most raise no fault by themselves.
// A comment "@bug NAME KIND [CHECKS]" marks the line that the report must name; bench/corpus.py reads them.
#include <string>
#include <vector>

#include "support.cuh"

constexpr int kCount = 1024;     // Its floats fill the driver's 512 bytes of alignment.
constexpr int kOddCount = 1000;  // These do not.

__device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void fill_inclusive(float* out, int last) {
  if (global_index() <= last) out[global_index()] = 1;  // @bug write_past_end illegal-address
}

__global__ void differences(const float* in, float* out) {
  out[global_index()] = in[global_index() + 1] - in[global_index()];  // @bug read_past_end illegal-address
}

__global__ void smooth(const float* in, float* out) {
  out[global_index()] = in[global_index() - 1] + in[global_index()];  // @bug read_before illegal-address memory=before
}

__global__ void put(float* out, int index) { out[index] = 1; }

__global__ void get(const float* in, int index, float* out) { *out = in[index]; }

__global__ void scale_all(float* data) {
  data[global_index()] *= 2;  // @bug no_bounds_test illegal-address
}

__global__ void clear(float* data) {
  data[global_index()] = 0;  // @bug bytes_for_elements illegal-address
}

__global__ void fill_pitched(char* image, size_t pitch) {
  reinterpret_cast<float*>(image + threadIdx.x * pitch)[blockIdx.x] = 1;  // @bug swapped_axes illegal-address
}

__global__ void histogram(int* bins) {
  atomicAdd(&bins[threadIdx.x], 1);  // @bug atomic_past_end illegal-address
}

__global__ void fill_by_fours(float4* out, int count) {
  if (global_index() < count / 4 + 1) out[global_index()] = {};  // @bug vector_tail illegal-address
}

__global__ void read_stale(const float* in, float* out) {
  *out = *in;  // @bug read_after_free illegal-address
}

__global__ void write_stale(float* out) {
  *out = 1;  // @bug write_after_free illegal-address
}

__global__ void gather(const float* table, const int* rows, float* out) {
  *out = table[*rows];  // @bug unwritten_index illegal-address
}

__global__ void append(float* list, int size) {
  list[size] = 1;  // @bug ordered_past_end illegal-address
}

__global__ void normalise(const float* sums, float* out) { out[threadIdx.x] = sums[threadIdx.x] / sums[0]; }

__global__ void overrun_tile(float* out, int shift) {
  __shared__ float tile[33];
  tile[threadIdx.x + shift] = 1;  // @bug shared_overrun none
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x];
}

template <typename T = float>
T* allocate(int count) {
  T* block = nullptr;
  cudaMalloc(&block, count * sizeof(T));
  cudaMemset(block, 0, count * sizeof(T));
  return block;
}

float* freed(float* block) {
  cudaFree(block);
  return block;
}

float* ordered() {
  float* block = nullptr;
  cudaMallocAsync(&block, kCount * sizeof(float), nullptr);
  return block;
}

float* freed_in_order(float* block) {
  cudaFreeAsync(block, nullptr);
  return block;
}

int main(int, char** arguments) {
  float* const data = allocate(kCount);
  float* const odd = allocate(kOddCount);
  float* const out = allocate(kCount);
  std::vector<float> host(2 * kCount);
  constexpr size_t kBytes = kCount * sizeof(float);
  const std::string name = arguments[1];
  // clang-format off
  if (name == "write_past_end") fill_inclusive<<<5, 256>>>(data, kCount);
  if (name == "read_past_end") differences<<<4, 256>>>(data, out);
  if (name == "read_before") smooth<<<4, 256>>>(data, out);
  if (name == "write_in_padding") put<<<1, 1>>>(odd, kOddCount);  // @bug write_in_padding overrun
  if (name == "read_in_padding") get<<<1, 1>>>(odd, kOddCount, out);  // @bug read_in_padding none
  if (name == "write_before") put<<<1, 1>>>(data, -1);  // @bug write_before overrun
  if (name == "no_bounds_test") scale_all<<<3, 384>>>(data);
  if (name == "bytes_for_elements") clear<<<4, 256>>>(reinterpret_cast<float*>(allocate<char>(kCount)));
  if (name == "atomic_past_end") histogram<<<1, 129>>>(allocate<int>(128));
  if (name == "vector_tail") fill_by_fours<<<2, 256>>>(reinterpret_cast<float4*>(data), kCount);
  if (name == "read_after_free") read_stale<<<1, 1>>>(freed(allocate(kCount)), out);
  if (name == "write_after_free") write_stale<<<1, 1>>>(freed(allocate(kCount)));
  if (name == "ordered_past_end") append<<<1, 1>>>(ordered(), kCount);
  if (name == "ordered_late_write") put<<<1, 1>>>(freed_in_order(ordered()), 7);  // @bug ordered_late_write use-after-free
  if (name == "ordered_late_read") get<<<1, 1>>>(freed_in_order(ordered()), 7, out);  // @bug ordered_late_read none
  if (name == "unwritten_index") gather<<<1, 1>>>(data, reinterpret_cast<int*>(ordered()), out);
  if (name == "double_free") cudaFree(freed(allocate(kCount)));  // @bug double_free double-free
  if (name == "free_inside") cudaFree(data + 4);  // @bug free_inside invalid-free
  if (name == "free_host") cudaFree(host.data());  // @bug free_host invalid-free
  if (name == "long_upload") cudaMemcpy(odd, host.data(), kBytes, cudaMemcpyHostToDevice);  // @bug long_upload bad-copy
  if (name == "long_download") cudaMemcpy(host.data(), data + 1, kBytes, cudaMemcpyDeviceToHost);  // @bug long_download bad-copy
  if (name == "long_memset") cudaMemsetAsync(odd, 0, kBytes);  // @bug long_memset bad-copy
  if (name == "tall_copy") cudaMemcpy2D(data, 512, host.data(), 512, 512, 9, cudaMemcpyHostToDevice);  // @bug tall_copy bad-copy
  if (name == "copy_from_freed") cudaMemcpy(out, freed(allocate(kCount)), 4, cudaMemcpyDeviceToDevice);  // @bug copy_from_freed bad-copy
  if (name == "leak") allocate(kCount);  // @bug leak leak leaks
  if (name == "zero_by_zero") normalise<<<1, 32>>>(data, out);  // @bug zero_by_zero nan nan
  if (name == "shared_overrun") overrun_tile<<<1, 32>>>(out, 2);
  // clang-format on
  if (name == "swapped_axes") {
    char* image = nullptr;
    size_t pitch = 0;
    cudaMallocPitch(&image, &pitch, 64 * sizeof(float), 48);
    fill_pitched<<<48, 64>>>(image, pitch);
  }
  const int status = finish();
  for (float* block : {data, odd, out}) cudaFree(block);
  return status;
}
