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
  kDestroyGreenContext,
  kDestroyContext,
  kReleaseDevice,
  kUnloadCode,
  kDestroyStream,
  kBlocking,  // It may take long, or load code. A thread's stack names it, and a detach waits for it.
  kWait,
  kWaitForStream,
  kWaitForContext,
  kCopyBatch,
  kCopyToHost,  // Queued, but it may also wait.
  kQueue,
  kCreateEvent,
  kRecordEvent,
  kStreamWaitsForEvent,
  kLaunch,
  kLaunchWithConfig,
  kLaunchGraph,
  kBeginCapture,
  kEndCapture,
  kAddKernelNode,
  kAddNode,
  kAddChildNode,
  kChangeKernelNode,
  kChangeNode,
  kChangeExecutableKernel,
  kChangeExecutableNode,
  kChangeExecutableChild,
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
  std::int8_t stream;  // Which argument it is, or -1.
};

// Each row: the name, its role, which argument is its stream, and the suffixes under which the driver also exports it.
// The look-up table and the agent's own exports are both made from this, and a test compares it with cuda.h.
#define WARPSIGHT_WRAPPED_CALLS(ROW)                                       \
  ROW(cuInit, kInit, -1)                                                   \
  ROW(cuGetProcAddress, kLookUp, -1, _v2)                                  \
  ROW(cuDevicePrimaryCtxRetain, kRetainContext, -1)                        \
  ROW(cuDevicePrimaryCtxRelease, kReleaseDevice, -1, _v2)                  \
  ROW(cuDevicePrimaryCtxReset, kReleaseDevice, -1, _v2)                    \
  ROW(cuCtxCreate, kCreateContext, -1, _v2, _v3, _v4)                      \
  ROW(cuGreenCtxCreate, kCreateGreenContext, -1)                           \
  ROW(cuGreenCtxDestroy, kDestroyGreenContext, -1)                         \
  ROW(cuCtxDestroy, kDestroyContext, -1, _v2)                              \
  ROW(cuModuleUnload, kUnloadCode, -1)                                     \
  ROW(cuLibraryUnload, kUnloadCode, -1)                                    \
  ROW(cuModuleLoad, kBlocking, -1)                                         \
  ROW(cuModuleLoadDataEx, kBlocking, -1)                                   \
  ROW(cuModuleLoadFatBinary, kBlocking, -1)                                \
  ROW(cuModuleGetGlobal, kBlocking, -1, _v2)                               \
  ROW(cuModuleEnumerateFunctions, kBlocking, -1)                           \
  ROW(cuLibraryLoadData, kBlocking, -1)                                    \
  ROW(cuLibraryLoadFromFile, kBlocking, -1)                                \
  ROW(cuLibraryGetModule, kBlocking, -1)                                   \
  ROW(cuLibraryGetGlobal, kBlocking, -1)                                   \
  ROW(cuLibraryGetManaged, kBlocking, -1)                                  \
  ROW(cuLibraryGetUnifiedFunction, kBlocking, -1)                          \
  ROW(cuKernelGetAttribute, kBlocking, -1)                                 \
  ROW(cuKernelSetAttribute, kBlocking, -1)                                 \
  ROW(cuFuncLoad, kBlocking, -1)                                           \
  ROW(cuFuncGetAttribute, kBlocking, -1)                                   \
  ROW(cuFuncSetAttribute, kBlocking, -1)                                   \
  ROW(cuOccupancyMaxActiveBlocksPerMultiprocessor, kBlocking, -1)          \
  ROW(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, kBlocking, -1) \
  ROW(cuOccupancyMaxActiveClusters, kBlocking, -1)                         \
  ROW(cuOccupancyMaxPotentialBlockSize, kBlocking, -1)                     \
  ROW(cuOccupancyMaxPotentialBlockSizeWithFlags, kBlocking, -1)            \
  ROW(cuOccupancyMaxPotentialClusterSize, kBlocking, -1)                   \
  ROW(cuOccupancyAvailableDynamicSMemPerBlock, kBlocking, -1)              \
  ROW(cuModuleLoadData, kBlocking, -1)                                     \
  ROW(cuModuleGetFunction, kBlocking, -1)                                  \
  ROW(cuKernelGetFunction, kBlocking, -1)                                  \
  ROW(cuStreamDestroy, kDestroyStream, -1, _v2)                            \
  ROW(cuCtxSynchronize, kWaitForContext, -1, _v2)                          \
  ROW(cuStreamSynchronize, kWaitForStream, 0, _ptsz)                       \
  ROW(cuStreamQuery, kWaitForStream, 0, _ptsz)                             \
  ROW(cuEventSynchronize, kWait, -1)                                       \
  ROW(cuEventQuery, kWait, -1)                                             \
  ROW(cuMemcpy, kWait, -1, _ptds)                                          \
  ROW(cuMemcpyDtoH, kWaitForStream, -1, _v2, _v2_ptds)                     \
  ROW(cuMemcpyHtoD, kBlocking, -1, _v2, _v2_ptds)                          \
  ROW(cuMemcpy2D, kWait, -1, _v2, _v2_ptds)                                \
  ROW(cuMemcpy2DUnaligned, kWait, -1, _v2, _v2_ptds)                       \
  ROW(cuMemcpy3D, kWait, -1, _v2, _v2_ptds)                                \
  ROW(cuMemcpyAsync, kCopyToHost, 3, _ptsz)                                \
  ROW(cuMemcpyDtoHAsync, kCopyToHost, 3, _v2, _v2_ptsz)                    \
  ROW(cuMemcpy2DAsync, kCopyToHost, 1, _v2, _v2_ptsz)                      \
  ROW(cuMemcpy3DAsync, kCopyToHost, 1, _v2, _v2_ptsz)                      \
  ROW(cuMemcpyBatchAsync, kCopyBatch, 8, _ptsz, _v2, _v2_ptsz)             \
  ROW(cuMemcpy3DBatchAsync, kCopyBatch, 4, _ptsz, _v2, _v2_ptsz)           \
  ROW(cuMemcpyHtoDAsync, kQueue, 3, _v2, _v2_ptsz)                         \
  ROW(cuMemcpyDtoD, kQueue, -1, _v2, _v2_ptds)                             \
  ROW(cuMemcpyDtoDAsync, kQueue, 3, _v2, _v2_ptsz)                         \
  ROW(cuMemcpyPeerAsync, kQueue, 5, _ptsz)                                 \
  ROW(cuMemcpyPeer, kQueue, -1, _ptds)                                     \
  ROW(cuMemcpy3DPeerAsync, kQueue, 1, _ptsz)                               \
  ROW(cuMemsetD8, kQueue, -1, _v2, _v2_ptds)                               \
  ROW(cuMemsetD16, kQueue, -1, _v2, _v2_ptds)                              \
  ROW(cuMemsetD32, kQueue, -1, _v2, _v2_ptds)                              \
  ROW(cuMemsetD8Async, kQueue, 3, _ptsz)                                   \
  ROW(cuMemsetD16Async, kQueue, 3, _ptsz)                                  \
  ROW(cuMemsetD32Async, kQueue, 3, _ptsz)                                  \
  ROW(cuMemsetD2D8Async, kQueue, 5, _ptsz)                                 \
  ROW(cuMemsetD2D16Async, kQueue, 5, _ptsz)                                \
  ROW(cuMemsetD2D32Async, kQueue, 5, _ptsz)                                \
  ROW(cuEventCreate, kCreateEvent, -1)                                     \
  ROW(cuEventRecord, kRecordEvent, 1, _ptsz)                               \
  ROW(cuEventRecordWithFlags, kRecordEvent, 1, _ptsz)                      \
  ROW(cuStreamWaitEvent, kStreamWaitsForEvent, 0, _ptsz)                   \
  ROW(cuStreamWaitValue32, kQueue, 0, _ptsz, _v2, _v2_ptsz)                \
  ROW(cuStreamWaitValue64, kQueue, 0, _ptsz, _v2, _v2_ptsz)                \
  ROW(cuStreamWriteValue32, kQueue, 0, _ptsz, _v2, _v2_ptsz)               \
  ROW(cuStreamWriteValue64, kQueue, 0, _ptsz, _v2, _v2_ptsz)               \
  ROW(cuStreamBatchMemOp, kQueue, 0, _ptsz, _v2, _v2_ptsz)                 \
  ROW(cuStreamAddCallback, kQueue, 0, _ptsz)                               \
  ROW(cuLaunchHostFunc, kQueue, 0, _ptsz)                                  \
  ROW(cuLaunchKernel, kLaunch, 8, _ptsz)                                   \
  ROW(cuLaunchCooperativeKernel, kLaunch, 8, _ptsz)                        \
  ROW(cuLaunchKernelEx, kLaunchWithConfig, -1, _ptsz)                      \
  ROW(cuGraphLaunch, kLaunchGraph, 1, _ptsz)                               \
  ROW(cuStreamBeginCapture, kBeginCapture, -1, _ptsz, _v2, _v2_ptsz)       \
  ROW(cuStreamBeginCaptureToGraph, kBeginCapture, -1, _ptsz)               \
  ROW(cuStreamEndCapture, kEndCapture, -1, _ptsz)                          \
  ROW(cuGraphAddKernelNode, kAddKernelNode, -1, _v2)                       \
  ROW(cuGraphAddNode, kAddNode, -1, _v2)                                   \
  ROW(cuGraphAddChildGraphNode, kAddChildNode, -1)                         \
  ROW(cuGraphKernelNodeSetParams, kChangeKernelNode, -1, _v2)              \
  ROW(cuGraphNodeSetParams, kChangeNode, -1)                               \
  ROW(cuGraphExecKernelNodeSetParams, kChangeExecutableKernel, -1, _v2)    \
  ROW(cuGraphExecNodeSetParams, kChangeExecutableNode, -1)                 \
  ROW(cuGraphExecChildGraphNodeSetParams, kChangeExecutableChild, -1)      \
  ROW(cuGraphClone, kCloneGraph, -1)                                       \
  ROW(cuGraphInstantiate, kInstantiate, -1, _v2)                           \
  ROW(cuGraphInstantiateWithFlags, kInstantiate, -1)                       \
  ROW(cuGraphInstantiateWithParams, kInstantiate, -1, _ptsz)               \
  ROW(cuGraphExecUpdate, kUpdateExecutable, -1, _v2)                       \
  ROW(cuGraphDestroy, kDestroyGraph, -1)                                   \
  ROW(cuGraphExecDestroy, kDestroyExecutable, -1)                          \
  ROW(cuMemAlloc, kAllocate, -1, _v2)                                      \
  ROW(cuMemAllocPitch, kAllocatePitched, -1, _v2)                          \
  ROW(cuMemAllocManaged, kAllocateManaged, -1)                             \
  ROW(cuMemAllocHost, kAllocatePinned, -1, _v2)                            \
  ROW(cuMemHostAlloc, kAllocatePinned, -1)                                 \
  ROW(cuMemAllocAsync, kAllocateInStream, -1, _ptsz)                       \
  ROW(cuMemAllocFromPoolAsync, kAllocateInStream, -1, _ptsz)               \
  ROW(cuMemMap, kMap, -1)                                                  \
  ROW(cuMemFree, kFree, -1, _v2)                                           \
  ROW(cuMemFreeHost, kFree, -1)                                            \
  ROW(cuMemFreeAsync, kFree, -1, _ptsz)                                    \
  ROW(cuMemUnmap, kUnmap, -1)

#define WARPSIGHT_AS_ENTRY(name, role, stream, ...) {#name, Role::role, stream},
inline constexpr auto kWrapped = std::to_array<Wrapped>({WARPSIGHT_WRAPPED_CALLS(WARPSIGHT_AS_ENTRY)});
#undef WARPSIGHT_AS_ENTRY

// "cuInit" is, and "cublasCreate" and "cudaFree" are not.
constexpr bool is_driver_name(const char* name) {
  return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

// Not strcmp, which a sanitizer intercepts and cannot serve while it is starting.
constexpr bool has_base_name(const char* name, const char* base) {
  while (*base != 0 && *name == *base) name++, base++;
  return *base == 0 && (*name == 0 || *name == '_');
}

// Which function of that name it is.
struct Variant {
  const Wrapped* wrapped = nullptr;  // Null for a call that the agent leaves alone.
  bool is_per_thread = false;        // Its stream 0 is the thread's own, and not the legacy stream.
  bool is_v2 = false;                // Only for the roles whose arguments differ there.

  // A batch lost an argument in its second version.
  constexpr int stream_argument() const {
    return wrapped->stream - (wrapped->role == Role::kCopyBatch && is_v2 ? 1 : 0);
  }
};

// cuGetProcAddress takes a name without suffixes, and from this CUDA version on gives the "_v2" function for it.
constexpr int first_version_of_v2(Role role) { return role == Role::kAddNode ? 12030 : 13000; }

constexpr Variant variant_of(const char* name) {
  if (!is_driver_name(name)) return {};
  for (const Wrapped& wrapped : kWrapped) {
    if (!has_base_name(name, wrapped.name)) continue;
    Variant variant{&wrapped};
    for (; *name != 0; name++) {
      variant.is_per_thread |= has_base_name(name, "_ptsz") || has_base_name(name, "_ptds");
      variant.is_v2 |= has_base_name(name, "_v2");
    }
    return variant;
  }
  return {};
}

}  // namespace warpsight::agent
