// A Thrust gather through a map with one wrong entry: the user's line lies under many library frames.
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>

#include "support.cuh"

struct LookUp {
  const int* table;
  __device__ int operator()(long long index) const {
    return table[index];  // @look-up
  }
};

int main() {
  thrust::device_vector<int> table(256);
  thrust::device_vector<long long> map(256);
  thrust::sequence(map.begin(), map.end());
  map[77] = 1LL << 36;
  say_ready();
  thrust::transform(thrust::cuda::par_nosync, map.begin(), map.end(), table.begin(), LookUp{table.data().get()});
  std::_Exit(finish());  // The vectors' destructors would throw in the dead context.
}
