#pragma once

#include "core/analysis/code_map.h"
#include "core/analysis/findings.h"

// Finds a kernel that is on the GPU among the launches that the agent recorded.
namespace warpsight {

// What the GPU says of a launch. Of a warp that has exited, it gives only the kernel.
struct LaunchMarks {
  std::optional<std::string> mangled;
  std::optional<Dim3> grid_dim;
  std::optional<Dim3> block_dim;
  std::optional<std::uint64_t> argument_digest;
  bool has_faulted = false;
  // NOLINTNEXTLINE(readability-redundant-member-init): so that it may be left out.
  std::vector<std::uint64_t> argument_words{};  // Those that could be pointers.
};

LaunchMarks marks_of(Inspect& target, CodeMap& code, const Device& device, const Grid& grid);

// Null if no recorded launch fits.
std::optional<Origin> find_origin(const HostState& host, const LaunchMarks& marks);

// For a launch that is known, and need not be found.
Origin origin_of(const HostState& host, const HostState::Launch& launch);

// Its name without templates and parameters; null if the driver gave none.
std::optional<std::string> kernel_of(const HostState& host, const HostState::KernelCall& call);

// nvcc gives each kernel a host function of the same name and line. Here that is not taken for the user's frame.
HostStack launch_stack(const HostState& host, const HostState::KernelCall& call);

// "0x55d0c0a0", "default" or "per-thread".
std::string stream_name(const HostState::Stream& stream);

}  // namespace warpsight
