// The stand-in's memory. cuMemAlloc gives the address that it finds in its result, and all frees succeed.
// With "real-memory" in the script, the host's memory stands for a GPU's 256 MiB, and an unmapped page is one here too.
// It takes the toolkit's own types, so that the agent's copies of them are checked.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "shared_state.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

namespace {

std::size_t total_size() { return std::size_t{standin::program_state().has("large-gpu") ? 8192U : 256U} << 20; }
constexpr std::size_t kPage = 2 << 20;

struct Physical {
  int file;
  std::size_t gpu_bytes;
  bool is_shareable;
};

struct Memory {
  std::mutex mutex;
  std::size_t used = 0;
  std::map<CUdeviceptr, std::size_t> blocks;
};
Memory& memory = *new Memory;  // NOLINT(bugprone-throwing-static-initialization): see `queues` in work_side.cpp.

bool is_real() { return standin::program_state().has("real-memory"); }

// NOLINTBEGIN(performance-no-int-to-ptr)
void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }
Physical& physical(CUmemGenericAllocationHandle handle) { return *reinterpret_cast<Physical*>(handle); }
// NOLINTEND(performance-no-int-to-ptr)

CUresult result_of(bool has_worked) { return has_worked ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

CUresult map(CUdeviceptr address, std::size_t size, int flags, int file) {
  return result_of(mmap(pointer(address), size, PROT_NONE, flags | MAP_FIXED, file, 0) != MAP_FAILED);
}

bool take(std::size_t size) {
  const std::scoped_lock lock(memory.mutex);
  if (size > total_size() - memory.used) return false;
  memory.used += size;
  return true;
}

}  // namespace

// A program sets it to be on another GPU for one call.
extern "C" {
[[gnu::visibility("default")]] thread_local int standin_next_device = 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  if (!is_real()) return CUDA_SUCCESS;
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (!take(size)) return CUDA_ERROR_OUT_OF_MEMORY;
  void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memset(block, 0xff, std::min<std::size_t>(size, 1 << 16));  // What a GPU's memory held before may be a NaN.
  const std::scoped_lock lock(memory.mutex);
  memory.blocks[*address = reinterpret_cast<CUdeviceptr>(block)] = size;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  if (!is_real() || address == 0) return CUDA_SUCCESS;
  const std::scoped_lock lock(memory.mutex);
  const auto block = memory.blocks.extract(address);
  if (!block) return CUDA_ERROR_INVALID_VALUE;
  memory.used -= block.mapped();
  return result_of(munmap(pointer(address), block.mapped()) == 0);
}

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t size, CUstream) { return cuMemAlloc(address, size); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { return cuMemFree(address); }
CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t size, unsigned) { return cuMemAlloc(address, size); }

CUresult cuMemAllocPitch(CUdeviceptr* address, std::size_t* pitch, std::size_t width, std::size_t height, unsigned) {
  *pitch = (width + 511) / 512 * 512;
  return cuMemAlloc(address, *pitch * height);
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  const std::scoped_lock lock(memory.mutex);
  *free = total_size() - memory.used;
  *total = total_size();
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t, CUdeviceptr, unsigned long long) {
  void* start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  *address = reinterpret_cast<CUdeviceptr>(start);
  return result_of(start != MAP_FAILED);
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
  return result_of(munmap(pointer(address), size) == 0);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp* wanted,
                     unsigned long long) {
  const bool is_on_gpu = wanted->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  if (size % kPage != 0 || wanted->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
      (is_on_gpu ? wanted->allocFlags.gpuDirectRDMACapable != 1
                 : wanted->location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA))
    return CUDA_ERROR_INVALID_VALUE;
  if (is_on_gpu && !take(size)) return CUDA_ERROR_OUT_OF_MEMORY;
  const int file = memfd_create("stand-in", MFD_CLOEXEC);
  *handle = reinterpret_cast<CUmemGenericAllocationHandle>(new Physical{
      file, is_on_gpu ? size : 0, wanted->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR});
  return result_of(ftruncate(file, static_cast<off_t>(size)) == 0);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  const std::scoped_lock lock(memory.mutex);
  memory.used -= physical(handle).gpu_bytes;
  close(physical(handle).file);
  delete &physical(handle);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  return map(address, size, MAP_SHARED, physical(handle).file);
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
  return map(address, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

CUresult cuMemSetAccess(CUdeviceptr address, std::size_t size, const CUmemAccessDesc* access, std::size_t) {
  const bool may_write = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  if (access->location.id != 0) standin::program_state().record("opened to GPU " + std::to_string(access->location.id));
  return result_of((may_write || access->flags == CU_MEM_ACCESS_FLAGS_PROT_READ) &&
                   access->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                   mprotect(pointer(address), size, PROT_READ | (may_write ? PROT_WRITE : 0)) == 0);
}

CUresult cuCtxEnablePeerAccess(CUcontext, unsigned) { return CUDA_SUCCESS; }

CUresult cuMemExportToShareableHandle(void* file, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                      unsigned long long) {
  *static_cast<int*>(file) = dup(physical(handle).file);
  return result_of(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && physical(handle).is_shareable);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* file, CUmemAllocationHandleType) {
  *handle = reinterpret_cast<CUmemGenericAllocationHandle>(
      new Physical{dup(static_cast<int>(reinterpret_cast<std::intptr_t>(file))), 0, false});
  return CUDA_SUCCESS;
}

// The driver's own handles say nothing here.
CUresult cuIpcGetMemHandle(CUipcMemHandle*, CUdeviceptr address) {
  const std::scoped_lock lock(memory.mutex);
  return result_of(memory.blocks.contains(address));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  *address = handle.reserved[CU_IPC_HANDLE_SIZE - 1] + flags;
  return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuMemGetAddressRange(CUdeviceptr*, std::size_t*, CUdeviceptr) { return CUDA_ERROR_NOT_FOUND; }
CUresult cuPointerGetAttribute(void*, CUpointer_attribute, CUdeviceptr) { return CUDA_SUCCESS; }

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream) {
  std::memmove(pointer(to), pointer(from), size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size) {
  std::memcpy(pointer(to), from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D*) { return CUDA_SUCCESS; }
CUresult cuMemsetD32(CUdeviceptr, unsigned, std::size_t) { return CUDA_SUCCESS; }
CUresult cuMemsetD2D16Async(CUdeviceptr, std::size_t, unsigned short, std::size_t, std::size_t, CUstream) {
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  *stream = reinterpret_cast<CUstream>(&memory);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = std::exchange(standin_next_device, 0);
  return is_real() ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
