#include "client/doctor/test_program.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "base/descriptor.h"
#include "base/failure.h"

namespace warpsight {
namespace {

struct Flags {
  std::atomic<std::uint32_t> has_started;
  std::atomic<std::uint32_t> must_stop;
};

constexpr const char* kKernel = R"(
.version 6.3
.target sm_52
.address_size 64
.visible .entry warpsight_self_test(.param .u64 flags) {
  .reg .u64 %flags, %now, %end;
  .reg .u32 %stop;
  .reg .pred %is_wanted, %goes_on;
  ld.param.u64 %flags, [flags];
  mov.u64 %end, %globaltimer;
  add.u64 %end, %end, 30000000000;
  st.volatile.u32 [%flags], 1;
  membar.sys;
spin:
  ld.volatile.u32 %stop, [%flags+4];
  mov.u64 %now, %globaltimer;
  setp.eq.u32 %is_wanted, %stop, 0;
  setp.lt.and.u64 %goes_on, %now, %end, %is_wanted;
  @%goes_on bra spin;
  ret;
})";

template <typename... Arguments>
using Call = int (*)(Arguments...);

class Cuda {
 public:
  Cuda() {
    if (library_ == nullptr) fail("{}", dlerror());
  }

  template <typename... Arguments>
  void operator()(const char* name, Arguments... arguments) const {
    const int result = find<Arguments...>(name)(arguments...);
    if (result == 0) return;
    const char* error = "an unknown error";
    find<int, const char**>("cuGetErrorName")(result, &error);
    fail("{} failed with {}", name, error != nullptr ? error : std::to_string(result));
  }

 private:
  template <typename... Arguments>
  Call<Arguments...> find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr) fail("the driver has no {}", name);
    return reinterpret_cast<Call<Arguments...>>(function);
  }

  void* library_ = dlopen("libcuda.so.1", RTLD_NOW);
};

void tell(const TestProgress& progress) {
  const std::string line =
      nlohmann::json(progress).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n";
  write_all(STDOUT_FILENO, bytes_in(line), "to standard output");
}

std::vector<GpuFacts> list_gpus(const Cuda& cuda) {
  constexpr int kHasWatchdog = 17;
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  int count = 0;
  cuda("cuInit", 0U);
  cuda("cuDeviceGetCount", &count);
  std::vector<GpuFacts> gpus;
  for (int device = 0; device < count; device++) {
    const auto attribute = [&](int which) {
      int value = 0;
      cuda("cuDeviceGetAttribute", &value, which, device);
      return value;
    };
    std::array<char, 256> name{};
    cuda("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
    gpus.push_back({name.data(), (10 * attribute(kMajor)) + attribute(kMinor), attribute(kHasWatchdog) != 0});
  }
  return gpus;
}

Flags& start_kernel(const Cuda& cuda, int device) {
  constexpr unsigned kMapped = 2;
  void* context = nullptr;
  void* module = nullptr;
  void* kernel = nullptr;
  Flags* flags = nullptr;
  cuda("cuDevicePrimaryCtxRetain", &context, device);
  cuda("cuCtxSetCurrent", context);
  cuda("cuModuleLoadData", &module, kKernel);
  cuda("cuModuleGetFunction", &kernel, module, "warpsight_self_test");
  cuda("cuMemHostAlloc", &flags, sizeof *flags, kMapped);
  std::construct_at(flags);
  std::array<void*, 1> arguments{static_cast<void*>(&flags)};
  cuda("cuLaunchKernel", kernel, 1U, 1U, 1U, 32U, 1U, 1U, 0U, nullptr, arguments.data(), nullptr);
  for (const Deadline late = Clock::now() + std::chrono::seconds(10); flags->has_started == 0;) {
    if (Clock::now() > late) fail("its kernel did not start in 10 s");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return *flags;
}

}  // namespace

void run_test_program() {
  try {
    const Cuda cuda;
    const std::vector<GpuFacts> gpus = list_gpus(cuda);
    tell({"", gpus});
    const auto chosen = std::ranges::find(gpus, false, &GpuFacts::has_watchdog);
    if (chosen == gpus.end()) return;
    Flags& flags = start_kernel(cuda, static_cast<int>(chosen - gpus.begin()));
    tell({});
    read_line(STDIN_FILENO, Deadline::max());
    flags.must_stop = 1;
    cuda("cuCtxSynchronize");
    tell({});
  } catch (const Failure& failure) {
    tell({failure.what(), {}});
  }
}

}  // namespace warpsight
