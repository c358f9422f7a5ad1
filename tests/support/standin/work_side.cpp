// The stand-in's launches, events, graphs and memory. Each stream has a queue, which holds what a real one does.
// A launch with one byte of shared memory hangs until SIGUSR1, and one with two takes 50 ms and queues nothing.
#include <unistd.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "shared_state.h"

#define EXPORT extern "C" [[gnu::visibility("default")]]

extern "C" int standin_launch_doctors_kernel(void** arguments);

namespace {

using Handle = std::uintptr_t;

constexpr int kInvalidValue = 1;
constexpr int kInvalidHandle = 400;
constexpr int kNotReady = 600;
constexpr int kNotSupported = 801;
constexpr int kQueuePlaces = 1022;
constexpr int kRelaxedMode = 2;

struct Kernel {
  std::string name;
  std::vector<std::size_t> sizes;
  bool knows_sizes;
  standin::KernelBody body = nullptr;
};

// What each stream holds, from its hung launch on. The default streams are the legacy one, 1, and a thread's own, 2.
class Queues {
 public:
  int length(Handle stream) {
    const std::scoped_lock lock(mutex_);
    return lengths_[key_of(stream)];
  }

  void add(Handle stream, bool hangs) {
    const std::scoped_lock lock(mutex_);
    if (int& length = lengths_[key_of(stream)]; hangs || length > 0) length++;
    has_any_ = has_any_ || hangs;
  }

  bool has_any() const { return has_any_; }

 private:
  static std::pair<Handle, pthread_t> key_of(Handle stream) {
    return {std::max<Handle>(stream, 1), stream == 2 ? pthread_self() : 0};
  }

  std::mutex mutex_;
  std::map<std::pair<Handle, pthread_t>, int> lengths_;
  std::atomic<bool> has_any_;
};

// Never destroyed, as the agent's threads outlive exit. It is made when the library loads: ThreadSanitizer does not
// see the guard of a function's static in this library, and would take the first use for a race.
Queues& queues = *new Queues;  // NOLINT(bugprone-throwing-static-initialization)

std::atomic<Handle> captured_stream;
std::atomic<Handle> last_graph = 100;
thread_local int capture_mode;

bool does_kernel_hang() { return queues.has_any() && !standin::program_state().is_signalled; }

int queue(Handle stream, bool hangs) {
  const auto is_full = [stream] { return queues.length(stream) >= kQueuePlaces && does_kernel_hang(); };
  if (is_full()) standin::program_state().record("queue full");
  while (is_full()) usleep(1000);
  queues.add(stream, hangs);
  return 0;
}

void ruin_capture_if(bool is_ruined) {
  if (is_ruined) standin::program_state().record("capture ruined");
}

}  // namespace

bool standin::is_hung(std::uintptr_t stream) {
  ruin_capture_if(stream == captured_stream);
  return queues.length(stream) > 0 && does_kernel_hang();
}

int standin::wait_for_hung_kernels() {
  while (does_kernel_hang()) usleep(1000);
  return 0;
}

// With a negative count, the driver does not know the arguments.
EXPORT void* standin_kernel(const char* name, int count, const std::size_t* sizes) {
  return new Kernel{name, {sizes, sizes + std::max(count, 0)}, count >= 0};
}

// What a launch of it does, at once.
EXPORT void standin_give_body(void* kernel, standin::KernelBody body) { static_cast<Kernel*>(kernel)->body = body; }

EXPORT int cuKernelGetName(const char**, void*) { return kInvalidHandle; }

EXPORT int cuFuncGetName(const char** name, Kernel* kernel) {
  *name = kernel->name.c_str();
  return 0;
}

EXPORT int cuFuncGetParamInfo(Kernel* kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
  if (index >= kernel->sizes.size()) return kernel->knows_sizes ? kInvalidValue : kNotSupported;
  *offset = 0;
  for (const std::size_t before : std::span(kernel->sizes).first(index)) *offset += before;
  *size = kernel->sizes[index];
  return 0;
}

EXPORT int cuLaunchKernel(void* function, unsigned columns, unsigned rows, unsigned, unsigned, unsigned, unsigned,
                          unsigned shared_bytes, Handle stream, void** arguments, void**) {
  if (function == nullptr) return standin_launch_doctors_kernel(arguments);
  if (shared_bytes == 2) return usleep(50'000);
  if (stream != 0 && stream == captured_stream) return 0;
  if (const standin::KernelBody body = static_cast<Kernel*>(function)->body) body(arguments, columns, rows);
  return queue(stream, shared_bytes == 1);
}

EXPORT int cuCtxGetCurrent(Handle* context) {
  *context = 1;
  return 0;
}

EXPORT int cuStreamGetCtx(Handle, Handle* context) { return cuCtxGetCurrent(context); }
EXPORT int cuCtxPushCurrent_v2(Handle) { return 0; }
EXPORT int cuCtxPopCurrent_v2(Handle*) { return 0; }

EXPORT int cuEventCreate(bool** event, unsigned) {
  *event = new bool(false);
  return 0;
}

EXPORT int cuEventRecord(bool* is_behind_hang, Handle stream) {
  ruin_capture_if(stream == captured_stream);
  *is_behind_hang = queues.length(stream) > 0;
  return 0;
}

EXPORT int cuEventQuery(const bool* is_behind_hang) {
  ruin_capture_if(captured_stream != 0 && capture_mode != kRelaxedMode);
  return *is_behind_hang && does_kernel_hang() ? kNotReady : 0;
}

EXPORT int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

EXPORT int cuStreamBeginCapture_v2(Handle stream, int) {
  last_graph++;
  captured_stream = stream;
  return 0;
}

EXPORT int cuStreamGetCaptureInfo_v2(Handle stream, int* status, void*, Handle* graph, void*, void*) {
  *status = stream == captured_stream ? 1 : 0;
  *graph = last_graph;
  return 0;
}

EXPORT int cuStreamEndCapture(Handle, Handle* graph) {
  captured_stream = 0;
  *graph = last_graph;
  return 0;
}

EXPORT int cuGraphInstantiateWithFlags(Handle* executable, Handle graph, std::uint64_t) {
  *executable = graph + 1000;
  return 0;
}

EXPORT int cuEventDestroy_v2(const bool* event) {
  delete event;
  return 0;
}

// It waits for the context's work.
EXPORT int cuCtxDestroy_v2(Handle) { return standin::wait_for_hung_kernels(); }

// As a real load, it needs the GPU to run and a debugger to acknowledge it, and must not meet a detach.
extern "C" [[gnu::used]] int standin_load_function(void*) {
  standin::SharedState& state = standin::program_state();
  const bool was_attached = state.is_attached;
  do {
    usleep(20'000);
  } while (state.suspended != 0);
  state.has_load_event = state.awaits_acknowledgement = was_attached;
  while (state.awaits_acknowledgement && state.is_attached) usleep(1'000);
  if (was_attached && !state.is_attached) state.record("load cut by a detach");
  return 0;
}

#ifdef __aarch64__
EXPORT int cuFuncLoad(void* function) { return standin_load_function(function); }
#else
// It is exported through a stub and a dispatch table, as all of the real driver's functions are.
asm(R"(
  .pushsection .data
0:
  .quad standin_load_function
  .long 0
  .popsection
  .pushsection .text
  .globl cuFuncLoad
  .type cuFuncLoad, @function
cuFuncLoad:
  .cfi_startproc
  cmpl $0x321cba00, 0b + 8(%rip)
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  call *0b(%rip)
  leave
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc
  .popsection
)");
#endif

EXPORT int cuStreamDestroy_v2(Handle) { return 0; }
EXPORT int cuGraphLaunch(Handle, Handle stream) { return queue(stream, false); }
EXPORT int cuStreamWaitEvent(Handle, Handle, unsigned) { return 0; }
EXPORT int cuGraphAddChildGraphNode(Handle*, Handle, Handle*, std::size_t, Handle) { return 0; }
EXPORT int cuGraphExecKernelNodeSetParams_v2(Handle, Handle, void*) { return 0; }
