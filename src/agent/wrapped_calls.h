#pragma once

#include <array>
#include <cstdint>

// The driver calls that the agent sees, and what each means to it.
namespace warpsight::agent {

enum class Role : std::uint8_t {
  kInit,
  kLookUp,
  kRetainContext,
  kCreateContext,
  kCreateGreenContext,
  kDestroyContext,
  kReleaseDevice,
  kUnloadCode,
  kDestroyStream,
  kBlocking,  // Only so that a thread's stack can name it.
  kWait,
  kWaitForStream,
  kWaitForContext,
  kCopyToHost,  // Queued, but it may also wait.
  kQueue,
  kCreateEvent,
  kRecordEvent,
  kLaunch,
  kLaunchWithConfig,
  kLaunchGraph,
  kBeginCapture,
  kAddKernelNode,
  kCloneGraph,
  kInstantiate,
  kUpdateExecutable,
  kDestroyGraph,
  kDestroyExecutable,
  kAllocate,
  kAllocatePitched,
  kAllocateManaged,
  kAllocatePinned,
  kAllocateInStream,
  kMap,
  kFree,
  kUnmap,
};

struct Wrapped {
  const char* name;  // Without a suffix such as "_v2" or "_ptsz".
  Role role;
  std::int8_t stream = -1;  // Which argument it is, if it is one.
};

inline constexpr auto kWrapped = std::to_array<Wrapped>({
    {"cuInit", Role::kInit},
    {"cuGetProcAddress", Role::kLookUp},
    {"cuDevicePrimaryCtxRetain", Role::kRetainContext},
    {"cuDevicePrimaryCtxRelease", Role::kReleaseDevice},
    {"cuDevicePrimaryCtxReset", Role::kReleaseDevice},
    {"cuCtxCreate", Role::kCreateContext},
    {"cuGreenCtxCreate", Role::kCreateGreenContext},
    {"cuCtxDestroy", Role::kDestroyContext},
    {"cuModuleUnload", Role::kUnloadCode},
    {"cuLibraryUnload", Role::kUnloadCode},
    {"cuStreamDestroy", Role::kDestroyStream},
    {"cuCtxSynchronize", Role::kWaitForContext},
    {"cuStreamSynchronize", Role::kWaitForStream, 0},
    {"cuStreamQuery", Role::kWaitForStream, 0},
    {"cuEventSynchronize", Role::kWait},
    {"cuEventQuery", Role::kWait},
    {"cuMemcpy", Role::kWait},
    {"cuMemcpyDtoH", Role::kWaitForStream},
    {"cuMemcpyHtoD", Role::kBlocking},
    {"cuMemcpy2D", Role::kWait},
    {"cuMemcpy2DUnaligned", Role::kWait},
    {"cuMemcpy3D", Role::kWait},
    {"cuMemcpyAsync", Role::kCopyToHost, 3},
    {"cuMemcpyDtoHAsync", Role::kCopyToHost, 3},
    {"cuMemcpy2DAsync", Role::kCopyToHost, 1},
    {"cuMemcpy3DAsync", Role::kCopyToHost, 1},
    {"cuMemcpyHtoDAsync", Role::kQueue, 3},
    {"cuMemcpyDtoD", Role::kQueue},
    {"cuMemcpyDtoDAsync", Role::kQueue, 3},
    {"cuMemcpyPeerAsync", Role::kQueue, 5},
    {"cuMemsetD8", Role::kQueue},
    {"cuMemsetD32", Role::kQueue},
    {"cuMemsetD8Async", Role::kQueue, 3},
    {"cuMemsetD16Async", Role::kQueue, 3},
    {"cuMemsetD32Async", Role::kQueue, 3},
    {"cuMemsetD2D8Async", Role::kQueue, 5},
    {"cuMemsetD2D32Async", Role::kQueue, 5},
    {"cuEventCreate", Role::kCreateEvent},
    {"cuEventRecord", Role::kRecordEvent, 1},
    {"cuEventRecordWithFlags", Role::kRecordEvent, 1},
    {"cuStreamWaitValue32", Role::kQueue, 0},
    {"cuStreamWaitValue64", Role::kQueue, 0},
    {"cuStreamWriteValue32", Role::kQueue, 0},
    {"cuStreamWriteValue64", Role::kQueue, 0},
    {"cuLaunchHostFunc", Role::kQueue, 0},
    {"cuLaunchKernel", Role::kLaunch, 8},
    {"cuLaunchCooperativeKernel", Role::kLaunch, 8},
    {"cuLaunchKernelEx", Role::kLaunchWithConfig},
    {"cuGraphLaunch", Role::kLaunchGraph, 1},
    {"cuStreamBeginCapture", Role::kBeginCapture},
    {"cuStreamBeginCaptureToGraph", Role::kBeginCapture},
    {"cuGraphAddKernelNode", Role::kAddKernelNode},
    {"cuGraphClone", Role::kCloneGraph},
    {"cuGraphInstantiate", Role::kInstantiate},
    {"cuGraphInstantiateWithFlags", Role::kInstantiate},
    {"cuGraphInstantiateWithParams", Role::kInstantiate},
    {"cuGraphExecUpdate", Role::kUpdateExecutable},
    {"cuGraphDestroy", Role::kDestroyGraph},
    {"cuGraphExecDestroy", Role::kDestroyExecutable},
    {"cuMemAlloc", Role::kAllocate},
    {"cuMemAllocPitch", Role::kAllocatePitched},
    {"cuMemAllocManaged", Role::kAllocateManaged},
    {"cuMemAllocHost", Role::kAllocatePinned},
    {"cuMemHostAlloc", Role::kAllocatePinned},
    {"cuMemAllocAsync", Role::kAllocateInStream},
    {"cuMemAllocFromPoolAsync", Role::kAllocateInStream},
    {"cuMemMap", Role::kMap},
    {"cuMemFree", Role::kFree},
    {"cuMemFreeHost", Role::kFree},
    {"cuMemFreeAsync", Role::kFree},
    {"cuMemUnmap", Role::kUnmap},
});

// Not strcmp, which a sanitizer intercepts and cannot serve while it is starting.
constexpr bool has_base_name(const char* name, const char* base) {
  while (*base != 0 && *name == *base) name++, base++;
  return *base == 0 && (*name == 0 || *name == '_');
}

// Which function of that name it is.
struct Variant {
  const Wrapped* wrapped = nullptr;  // Null for a call that the agent leaves alone.
  bool is_per_thread = false;        // Its stream 0 is the thread's own, and not the legacy stream.
  bool names_context = false;        // cuCtxSynchronize does from CUDA 13 on.
};

constexpr Variant variant_of(const char* name) {
  if (name[0] != 'c' || name[1] != 'u') return {};
  for (const Wrapped& wrapped : kWrapped) {
    if (!has_base_name(name, wrapped.name)) continue;
    Variant variant{&wrapped};
    for (; *name != 0; name++) {
      variant.is_per_thread |= has_base_name(name, "_ptsz") || has_base_name(name, "_ptds");
      variant.names_context |= has_base_name(name, "_v2");
    }
    return variant;
  }
  return {};
}

}  // namespace warpsight::agent
