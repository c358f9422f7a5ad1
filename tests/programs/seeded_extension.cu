// The kernels of a PyTorch extension, for seeded_bugs.py. It is called through ctypes, so it needs no PyTorch to build.

__global__ void add_one(float* data, int count) {
  if (threadIdx.x <= count) data[threadIdx.x] += 1;  // @bug extension_past_end illegal-address
}

__global__ void widen(float* data, int count) {
  if (threadIdx.x < count) data[threadIdx.x] = 1;  // @bug extension_wrong_type illegal-address
}

__global__ void sum(float* data, int count) {
  float total = 0;
  for (int at = 0; at < count; at++) total += data[at];  // @bug extension_expanded illegal-address
  if (threadIdx.x == 0) data[0] = total;
}

__global__ void put(float* data, int index) { data[index] = 1; }

extern "C" __attribute__((visibility("default"))) void launch(int which, float* data, int count) {
  void (*const kernels[])(float*, int) = {add_one, widen, sum, put};
  kernels[which]<<<1, 1024>>>(data, count);
}
