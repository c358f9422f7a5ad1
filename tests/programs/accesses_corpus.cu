// Loads, stores and atomics of every size, space and form of address. It is compiled to compare with nvdisasm, and
// never run.
#include <cuda_fp16.h>

#include <cassert>
#include <cstdint>

template <typename T>
__global__ void copies(T* out, const T* __restrict__ in, const T* other, int at, std::int64_t far) {
  __shared__ T tile[256];
  T own[8];
  for (int step = 0; step < 8; step++) own[step] = in[(threadIdx.x * far) + step];
  tile[threadIdx.x] = other[threadIdx.x - 7];
  tile[3] = other[at];
  __syncthreads();
  own[at] = tile[at];
  T* anywhere = far > 0 ? tile : (at > 0 ? own : out);
  anywhere[threadIdx.x + 2] = anywhere[at - 3];
  out[blockIdx.x] = own[threadIdx.y];
  out[threadIdx.x + 100] = tile[threadIdx.x - 1];
}

template <typename T>
__device__ T every_atomic(T* place, T value) {
  atomicAdd(place + 1, value);
  atomicMax(place - 2, value);
  return atomicAdd(place, value) + atomicCAS(place + 3, value, value + 1) + atomicExch(place + 4, value);
}

template <typename T>
__global__ void integer_atomics(T* out, T value, int at) {
  __shared__ T tile[64];
  const T sum = every_atomic(out + threadIdx.x, value) + every_atomic(tile + threadIdx.x, value);
  out[at] = sum + every_atomic((at > 0 ? tile : out) + threadIdx.y, value) + every_atomic(tile + at, value);
}

template <typename T>
__global__ void float_atomics(T* out, int at) {
  const T value = out[0];
  __shared__ T tile[64];
  atomicAdd(out + threadIdx.x, value);
  out[at] = atomicAdd(out + threadIdx.y + 5, value) + atomicAdd(tile + threadIdx.x, value) +
            atomicAdd((at > 0 ? tile : out) + threadIdx.z, value);
}

__global__ void hinted(const float* in, volatile float* out, int count) {
  assert(count > 0);
  for (int at = static_cast<int>(threadIdx.x); at < count; at += 32)
    out[at] = __ldcs(in + at) + __ldcg(in + at + 64) + __ldg(in + (at / count)) + out[at + 1];
}

void* const kKernels[] = {
    reinterpret_cast<void*>(copies<std::int8_t>),   reinterpret_cast<void*>(copies<std::uint16_t>),
    reinterpret_cast<void*>(copies<float>),         reinterpret_cast<void*>(copies<double>),
    reinterpret_cast<void*>(copies<float4>),        reinterpret_cast<void*>(copies<double4_32a>),
    reinterpret_cast<void*>(integer_atomics<int>),  reinterpret_cast<void*>(integer_atomics<unsigned long long>),
    reinterpret_cast<void*>(float_atomics<float>),  reinterpret_cast<void*>(float_atomics<double>),
    reinterpret_cast<void*>(float_atomics<__half>), reinterpret_cast<void*>(float_atomics<__half2>),
};

void* kernel(int index) { return kKernels[index]; }
