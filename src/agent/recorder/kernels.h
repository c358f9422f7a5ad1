#pragma once

#include "agent/intercept/driver_call.h"
#include "agent/protocol/host_records.h"

// What the driver says of the kernels that the program launches. Each is asked about once.
namespace warpsight::agent {

// As CUDA_KERNEL_NODE_PARAMS starts.
struct KernelRequest {
  Address function;
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  const void* const* arguments;
};

struct DescribedKernel {
  protocol::KernelCall call;  // Filled in only while recording.
  std::uint32_t argument_bytes;
  protocol::Pointers pointers{};
};

void find_kernel_functions();
DescribedKernel describe_kernel(const DriverCall& call, const KernelRequest& request);

struct ParameterPlace {
  std::uint16_t offset;
  std::uint16_t size;
};

struct KernelLayout {
  const char* name = nullptr;
  bool is_known = false;
  std::size_t count = 0;
  std::uint16_t bytes = 0;
};

// Asks the driver each time. `places` gets the first parameters.
KernelLayout ask_for_layout(Address function, std::span<ParameterPlace> places);

// It changes at each forget_kernels.
std::uint32_t code_epoch();

// Handles are reused once their module or context is gone.
void forget_kernels();

// True while the calling thread asks the driver questions to which an error is an answer.
bool is_probing_driver();

}  // namespace warpsight::agent
