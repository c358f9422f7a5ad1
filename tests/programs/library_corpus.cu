// Deeply inlined CUB and Thrust code, and every kind of barrier. It is compiled to compare with nvdisasm, and never
// run.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

__device__ __noinline__ void sort_row(int* row, int length) { thrust::sort(thrust::seq, row, row + length); }

__global__ void sort_and_scan(int* data, int length) {
  using Sort = cub::BlockRadixSort<int, 128, 2>;
  using Scan = cub::BlockScan<int, 128>;
  __shared__ Sort::TempStorage sorting;
  __shared__ Scan::TempStorage scanning;
  int items[2] = {data[threadIdx.x], data[threadIdx.x + 128]};
  Sort(sorting).Sort(items);
  Scan(scanning).InclusiveSum(items, items);
  data[threadIdx.x] = items[0] + items[1];
  sort_row(data + threadIdx.x * length, length);
}

__global__ void barriers(int* data, int id, int count) {
  asm volatile("bar.arrive 1, 64;");
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(count));
  asm volatile("bar.sync 2, 64;");
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(count));
  data[0] = __syncthreads_count(data[1]) + __syncthreads_or(data[2]);
}

int sum(const int* data, int length) { return thrust::reduce(thrust::device, data, data + length); }
