// Compiles a spinning kernel with NVRTC and runs it through the linked driver API, until SIGUSR1 or for 30 seconds.
#include <cuda.h>
#include <nvrtc.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <string>

namespace {

constexpr const char* kSource = R"(extern "C" __global__ void jitted(const volatile int* stop) {
  const long long deadline = clock64() + 50'000'000'000;
  while (*stop == 0 && clock64() < deadline) continue;
})";

volatile int* stop_flag;

std::string compile(CUdevice device) {
  int major = 0;
  int minor = 0;
  cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  const std::string architecture = "-arch=sm_" + std::to_string((major * 10) + minor);
  const std::array options{architecture.c_str(), "-lineinfo"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, kSource, "jitted.cu", 0, nullptr, nullptr);
  nvrtcCompileProgram(program, options.size(), options.data());
  std::size_t size = 0;
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, 0);
  nvrtcGetCUBIN(program, cubin.data());
  return cubin;
}

}  // namespace

int main() {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  void* flag = nullptr;
  cuInit(0);
  cuCtxCreate(&context, nullptr, 0, 0);
  cuModuleLoadData(&module, compile(0).data());
  cuModuleGetFunction(&kernel, module, "jitted");
  if (cuMemAllocHost(&flag, sizeof(int)) != CUDA_SUCCESS) return 3;
  stop_flag = static_cast<int*>(flag);
  *stop_flag = 0;
  std::signal(SIGUSR1, [](int) { *stop_flag = 1; });
  std::array<void*, 1> arguments{static_cast<void*>(&flag)};
  const CUresult launched = cuLaunchKernel(kernel, 3, 1, 1, 32, 1, 1, 0, nullptr, arguments.data(), nullptr);
  std::puts("ready");
  std::fflush(stdout);
  const bool has_succeeded = launched == CUDA_SUCCESS && cuCtxSynchronize() == CUDA_SUCCESS;
  std::puts(has_succeeded ? "result: cudaSuccess" : "result: an error");
  return has_succeeded ? 0 : 3;
}
