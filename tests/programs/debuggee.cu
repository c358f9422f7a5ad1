// debuggee MODE: the kernels that the debugger's tests stop in. It is built with -G.
//   values       variables of every kind, then a fault if "fault" follows; "spills" has too many for its registers
//   flow         templates, recursion, inlining, shared memory, divergence and a warp's early exit
//   million      4096 blocks of 256 threads
//   spin         loops until the debugger sets `released`, or for 30 s
//   api-error    a CUDA call that fails
//   egl          flow, in a program that has an OpenGL context
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <string>
#include <vector>

#include "egl_context.h"
#include "support.cuh"

enum class Colour : unsigned char { kRed, kGreen = 5, kBlue };
enum Sign { kMinus = -1, kPlus = 1 };

struct Flags {
  unsigned ready : 1;
  int level : 4;
  unsigned count : 11;
};

struct Base {
  int id;
};

namespace geometry {

class Particle : public Base {
 public:
  __device__ float weighed(float factor) const {
    const float product = mass * factor;
    return product;  // @method
  }

  float3 position;
  float mass;
  Colour colour;
};

__device__ int generation = 42;

}  // namespace geometry

union Word {
  unsigned bits;
  float real;
};

struct Settings {
  int steps;
  double scale;
};

__constant__ int table[4] = {10, 20, 30, 40};
__device__ double weights[3] = {0.5, 1.5, -2.25};
__managed__ int managed_total = 9;
__device__ volatile int released;

__device__ __noinline__ int store_at(int* target, const geometry::Particle& particle, int depth) {
  const int doubled = depth * 2;
  *target += doubled + particle.id;  // @store
  return doubled;
}

__device__ __noinline__ int relay(int* target, const geometry::Particle& particle, int depth) {
  int history[3] = {depth, depth + 1, depth + 2};
  const long long wide = 0x123456789aLL + depth;
  const int result = store_at(target, particle, history[1]);  // @relay
  return result + static_cast<int>(wide & 1);
}

__global__ void values(int* out, int* target, Settings settings, const char* label) {
  __shared__ float tile[2][4];
  const int lane = static_cast<int>(threadIdx.x);
  if (lane < 8) tile[lane / 4][lane % 4] = static_cast<float>(lane) * 0.25F;
  __syncthreads();
  const short small = static_cast<short>(-3 * lane);
  const char letter = static_cast<char>('a' + (lane % 26));
  const bool is_odd = lane % 2 == 1;
  const double precise = settings.scale * lane;
  const Sign sign = kMinus;
  const Flags flags{1, -3, 1000};
  Word word;
  word.real = 1.0F;
  const int4 quad = make_int4(lane, 2, 3, 4);
  const __half half = __float2half(1.5F);
  const __nv_bfloat16 brain = __float2bfloat16(-2.5F);
  const __nv_fp8_e4m3 tiny(0.375F);
  const __nv_fp8_e5m2 coarse(-48.0F);
  geometry::Particle particle;
  particle.id = 100 + lane;
  particle.position = make_float3(1.0F, 2.0F, static_cast<float>(lane));
  particle.mass = 4.5F;
  particle.colour = Colour::kGreen;
  const geometry::Particle& alias = particle;
  const float* in_tile = &tile[1][0];
  int sum = table[lane % 4] + geometry::generation + managed_total;
  sum += relay(target, alias, lane);  // @values
  sum += small + letter + is_odd + sign + flags.level + quad.x + label[0] + static_cast<int>(word.bits & 1);
  out[lane] = sum + static_cast<int>(precise + weights[1] + *in_tile + particle.weighed(2.0F) + __half2float(half) +
                                     __bfloat162float(brain) + static_cast<float>(tiny) + static_cast<float>(coarse));
}

template <typename T>
__device__ __noinline__ T twice(T value) {
  const T sum = value + value;  // @twice
  return sum;
}

__device__ __noinline__ int factorial(int n) {
  if (n <= 1) {
    return 1;  // @bottom
  }
  const int below = factorial(n - 1);  // @recurse
  return n * below;                    // @unwind
}

__device__ __forceinline__ int clamped(int value, int most) {
  const int excess = value - most;  // @inlined
  return excess > 0 ? most : value;
}

__global__ void flow(int* out) {
  __shared__ int ring[64];
  const int me = static_cast<int>(threadIdx.x);  // @flow
  int value = twice(me);                         // @call
  ring[me] = value;                              // @share
  __syncthreads();                               // @barrier
  value = ring[63 - me];                         // @exchange
  if (me % 2 == 1) {                             // @branch
    value += factorial(3);                       // @odd
  } else {
    value += static_cast<int>(twice(0.5F));  // @even
  }
  value = clamped(value, 100);  // @join
  for (int round = 0; round < 3; round++) {
    value += clamped(round, 1);  // @loop
  }
  out[(blockIdx.x * 64) + me] = value;  // @result
}

__global__ void million(int* out) {
  const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
  const int value = i % 1000;
  out[i] = value;  // @million
}

__global__ void spin(int* out, Nanoseconds patience) {
  const Nanoseconds start = now();
  while (released == 0 && now() - start < patience) continue;  // @spin
  out[threadIdx.x] = released;                                 // @released
}

__global__ void __maxnreg__(24) spills(const long long* nothing) {
  const long long a = 0x100000000LL + threadIdx.x;
  const long long b = a + a;
  const long long c = b + a;
  const long long d = c + a;
  const long long e = d + a;
  const long long f = e + a;
  const long long g = f + a;
  const long long h = g + a;
  const long long i = h + a;
  const long long j = i + a;
  const long long k = j + a;
  const long long l = k + a;
  released = static_cast<int>(*nothing + a + b + c + d + e + f + g + h + i + j + k + l);
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  constexpr size_t kCount = size_t{4096} * 256;
  if (mode == "egl" && !make_egl_context()) return 77;
  int* out = nullptr;
  cudaMalloc(&out, kCount * sizeof(int));
  cudaMemset(out, 0, kCount * sizeof(int));
  if (mode == "values") {
    char* label = nullptr;
    cudaMalloc(&label, 64);
    cudaMemcpy(label, "warp\033sight", 11, cudaMemcpyHostToDevice);
    values<<<1, 32>>>(out, argc > 2 ? nullptr : out + 32, {7, 0.125}, label);
  }
  if (mode == "flow" || mode == "egl") flow<<<2, 64>>>(out);
  if (mode == "million") million<<<4096, 256>>>(out);
  if (mode == "spills") spills<<<1, 32>>>(nullptr);
  if (mode == "spin") spin<<<1, 32>>>(out, from_seconds(30));
  if (mode == "api-error" && cudaSetDevice(99) != cudaSuccess) cudaGetLastError();
  say_ready();
  const int status = finish();
  std::vector<int> results(kCount);
  cudaMemcpy(results.data(), out, kCount * sizeof(int), cudaMemcpyDeviceToHost);
  long long total = 0;
  for (const int result : results) total += result;
  std::printf("total: %lld\n", total);
  return status;
}
