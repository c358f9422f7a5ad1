// Six barriers, eight polls and one mbarrier wait, among loops that do not wait. It is only disassembled.
extern "C" __global__ void waits(int* data, long* wide, int count, int id) {
  __shared__ volatile int shared[64];
  shared[threadIdx.x] = count;
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(count));
  asm volatile("bar.sync %0, 64;" ::"r"(id));
  asm volatile("bar.sync 5, %0;" ::"r"(count));
  asm volatile("bar.sync %0;" ::"r"(id));
  asm volatile("bar.sync 15, 1024;");
  __syncthreads();

  while (shared[3] == 0) continue;
  while (shared[threadIdx.x + 1] == 0) continue;
  while (reinterpret_cast<volatile char*>(data)[-5] == 0) continue;
  while (reinterpret_cast<volatile short*>(data)[threadIdx.x] == 0) continue;
  while (static_cast<volatile long*>(wide)[threadIdx.x + 3] == 0) continue;
  while (atomicCAS(data + 2, 0, 1) != 0) continue;
  while (atomicExch(reinterpret_cast<unsigned long long*>(wide) + 9, 1) != 0) continue;
  while (atomicCAS(const_cast<int*>(shared) + 2, 0, 1) != 0) continue;
#if __CUDA_ARCH__ >= 900
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(id));
#endif

  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < count; i++) sum += static_cast<volatile int*>(data)[i];
#pragma unroll 1
  while (*static_cast<volatile int*>(data) == 0) wide[sum++] = 1;
  data[0] = sum;
}
