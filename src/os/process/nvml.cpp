#include "os/process/nvml.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/failure.h"

namespace warpsight {
namespace {

// nvmlProcessInfo_t and nvmlPciInfo_t, as the _v3 calls fill them.
struct NvmlProcess {
  std::uint32_t pid;
  std::uint64_t memory;
  std::uint32_t gpu_instance;
  std::uint32_t compute_instance;
};
struct NvmlPci {
  std::array<char, 16> address;
  std::array<std::uint32_t, 5> numbers;
  std::array<char, 32> long_address;
};

constexpr GpuUser kEndOfAnswer{};

void write_users(int output) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  const auto call = [library](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(library, name));
    return function != nullptr && function(arguments...) == 0;
  };
  std::uint32_t gpus = 0;
  if (library == nullptr || !call("nvmlInit_v2") || !call("nvmlDeviceGetCount_v2", &gpus)) return;
  std::vector<NvmlProcess> processes(4096);
  for (std::uint32_t index = 0; index < gpus; index++) {
    void* device = nullptr;
    NvmlPci pci{};
    if (!call("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;
    call("nvmlDeviceGetPciInfo_v3", device, &pci);
    protocol::Gpu gpu{};
    gpu.ordinal = static_cast<int>(index);
    gpu.pci_address = pci.address;
    for (const bool is_mps : {false, true}) {
      auto count = static_cast<std::uint32_t>(processes.size());
      if (!call(is_mps ? "nvmlDeviceGetMPSComputeRunningProcesses_v3" : "nvmlDeviceGetComputeRunningProcesses_v3",
                device, &count, processes.data()))
        continue;
      for (const NvmlProcess& process : std::span(processes).first(count)) {
        const GpuUser user{static_cast<pid_t>(process.pid), is_mps, gpu};
        if (user.pid != kEndOfAnswer.pid) write_all(output, bytes_of(user), "NVML's answer");
      }
    }
  }
}

[[noreturn]] void answer_and_exit(int output) {
  // Whoever reads our output must not wait for a child that is stuck.
  const Descriptor nothing(open("/dev/null", O_RDWR));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
  try {
    write_users(output);
    write_all(output, bytes_of(kEndOfAnswer), "NVML's answer");
  } catch (const Failure&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

NvmlQuery::NvmlQuery() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  pipe_ = Descriptor(ends[0]);
  const Descriptor output(ends[1]);
  child_ = fork();
  if (child_ == 0) answer_and_exit(output.get());
}

NvmlQuery::~NvmlQuery() {
  // Closing the GPUs takes the child a while, so it is collected by a later query, or by init.
  static std::vector<pid_t> ending;
  if (child_ > 0 && kill(child_, SIGKILL) == 0) ending.push_back(child_);
  std::erase_if(ending, [](pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; });
}

std::optional<std::vector<GpuUser>> NvmlQuery::answer() {
  std::vector<GpuUser> users;
  for (GpuUser user; wait_until_ready(pipe_.get(), POLLIN, deadline_); users.push_back(user)) {
    if (read(pipe_.get(), &user, sizeof user) != sizeof user || user.pid == kEndOfAnswer.pid) return users;
  }
  return std::nullopt;
}

}  // namespace warpsight
