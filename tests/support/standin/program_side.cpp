// The stand-in as the debugged program sees it. It treats faults as the real driver was seen to.
#include <dlfcn.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "kernel_objects.h"
#include "shared_state.h"

#define EXPORT extern "C" [[gnu::visibility("default")]]

extern "C" {
[[gnu::visibility("default")]] std::uint32_t cudbgApiClientPid, cudbgApiClientRevision, cudbgSessionId, cudbgIpcFlag,
    cudbgDebuggerCapabilities, cudbgDebuggerInitialized, cudbgResumeForAttachDetach = 1, cudbgAttachHandlerAvailable;
[[gnu::visibility("default")]] std::uint64_t cudbgReportedDriverApiErrorCode;
[[gnu::visibility("default")]] const char *cudbgReportedDriverApiErrorFuncNameAddr,
    *cudbgReportedDriverApiErrorNameAddr;
}

namespace {

using namespace std::chrono_literals;

namespace rm = warpsight::protocol::kernel_driver;

using standin::channel_of;
using standin::kClient;
using standin::kControlFile;

constexpr int kLaunchFailed = 719;

standin::SharedState* state;
std::atomic<int> context_error;
bool waits_on_exception;

template <std::size_t Size>
void copy_variable(const char* name, std::array<char, Size>& to) {
  if (const char* value = std::getenv(name)) std::strncpy(to.data(), value, Size - 1);
}

void show_state_to_engine() {
  if (symlink(standin::state_path("state", getpid()).c_str(),
              standin::state_path("target", static_cast<pid_t>(cudbgApiClientPid)).c_str()) != 0)
    std::abort();
}

void make_objects(int device) {
  const rm::Handle channel = channel_of(device);
  const rm::Handle group = channel + 20;
  const rm::Handle gpu = channel + 30;
  const std::uint32_t compute_class = state->has("maxwell") ? 0xb1c0 : 0xcbc0;
  rm::Debugger debugger{0, kClient, standin::compute_object_of(device)};
  for (rm::Allocation request :
       {rm::Allocation{kClient, gpu, gpu + 1, rm::kSubdeviceClass}, rm::Allocation{kClient, gpu, group, 0xa06c},
        rm::Allocation{kClient, group, channel, 0xc86f},
        rm::Allocation{kClient, channel, debugger.compute, compute_class},
        rm::Allocation{kClient, kClient, channel + 1, rm::kDebuggerClass, &debugger}})
    ioctl(kControlFile, _IOWR(rm::kIoctlType, rm::kAllocate, rm::Allocation), &request);
}

void read_error_state() {
  rm::Control call{kClient, channel_of(0) + 1, rm::kReadErrorStates, 0, nullptr, 0, 0};
  ioctl(kControlFile, _IOWR(rm::kIoctlType, rm::kControl, rm::Control), &call);
}

int error_alone() { return state->has("assert") ? 710 : 700; }

void on_channel_stop(rm::Handle channel) {
  state->record(channel == channel_of(0) ? "stop channel 0" : "stop channel 1");
  if (channel == channel_of(0)) context_error = state->has("assert") ? kLaunchFailed : error_alone();
}

void on_channel_disable(rm::Handle channel, bool is_disabled) {
  if (state->has("watches-channels"))
    state->record(std::string(is_disabled ? "disable" : "enable") + (channel == channel_of(0) ? " 0" : " 1"));
  static bool has_killed = false;
  if (state->has("dies-in-suspend") && !std::exchange(has_killed, true))
    kill(static_cast<pid_t>(cudbgApiClientPid), SIGKILL);
}

void print_piece(const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  va_list arguments;
  va_start(arguments, format);
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
}

void print_assertion() {
  for (const char* piece : {"Assertion `", "stand-in", "` failed.\n"}) print_piece("%s", piece);
}

void announce_preemption(bool completes) {
  const auto announce = reinterpret_cast<void (*)(std::uint32_t)>(dlsym(RTLD_DEFAULT, "standin_announce"));
  announce(rm::Event::kPreemptionBegun);
  std::this_thread::sleep_for(50ms);
  if (completes) announce(rm::Event::kPreemptionComplete);
}

void notice_fault() {
  if (state->has("misses-fault")) return announce_preemption(false);
  if (state->has("exited")) std::this_thread::sleep_for(100ms);
  read_error_state();
  if (state->has("prints") || state->has("only-prints")) print_assertion();
  if (state->has("only-prints")) return;
  if (state->has("copy-fault") || (!state->is_attached && !waits_on_exception)) {
    context_error = error_alone();
  } else if (state->is_attached) {
    state->has_stop_event = true;
  } else {
    std::fprintf(stderr, "%s: The application encountered a device error and CUDA_DEVICE_WAITS_ON_EXCEPTION is set.\n",
                 "stand-in");
  }
}

void announce_exception(std::uint16_t error) {
  const auto announce = reinterpret_cast<void (*)(std::uint16_t)>(dlsym(RTLD_DEFAULT, "standin_announce_exception"));
  if (announce != nullptr) announce(error);
}

void raise_fault() {
  const auto record_page = reinterpret_cast<void (*)(std::uint64_t)>(dlsym(RTLD_DEFAULT, "standin_record_fatal_page"));
  if (const char* page = std::getenv("STANDIN_FATAL_PAGE"); page != nullptr && record_page != nullptr) {
    record_page(std::strtoull(page, nullptr, 0));
  }
  if (state->has("announced")) announce_exception(1);
  state->is_faulted = true;
  std::thread(notice_fault).detach();
}

}  // namespace

standin::SharedState& standin::program_state() { return *state; }

EXPORT int cuInit(unsigned) {
  if (state != nullptr) return state->pid == getpid() ? 0 : 3;
  state = &standin::map_state(standin::state_path("state", getpid()));
  state->pid = getpid();
  copy_variable("STANDIN_DUMP", state->dump);
  copy_variable("STANDIN_SCRIPT", state->script);
  waits_on_exception = std::getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION") != nullptr;
  const auto on_stop = reinterpret_cast<void (*)(void (*)(rm::Handle))>(dlsym(RTLD_DEFAULT, "standin_on_channel_stop"));
  if (on_stop != nullptr && !state->has("no-channels")) on_stop(on_channel_stop);
  if (void* subscribe = dlsym(RTLD_DEFAULT, "standin_on_channel_disable"))
    reinterpret_cast<void (*)(void (*)(rm::Handle, bool))>(subscribe)(on_channel_disable);
  if (state->has("slow-init")) std::this_thread::sleep_for(60s);
  cudbgAttachHandlerAvailable = 1;
  state->is_attached = cudbgIpcFlag != 0;
  if (state->is_attached) show_state_to_engine();
  return 0;
}

EXPORT int cuDeviceGetCount(int* count) {
  *count = 2;
  for (const std::uint32_t domain : {2, 6}) standin::call_tool(domain, 1);
  return state != nullptr ? 0 : 3;
}

EXPORT [[gnu::noinline, gnu::aligned(16)]] void cudbgReportDriverApiError() { state->record("api-error"); }

EXPORT void standin_fail_a_call() {
  cudbgReportedDriverApiErrorCode = 101;
  cudbgReportedDriverApiErrorFuncNameAddr = "cudaSetDevice";
  cudbgReportedDriverApiErrorNameAddr = "cudaErrorInvalidDevice";
  if (state->is_attached) cudbgReportDriverApiError();
}

EXPORT int cuDevicePrimaryCtxRetain(void** context, int device) {
  static std::array<char, 2> contexts;
  *context = &contexts.at(device);
  if (std::exchange(contexts.at(device), 1) == 0) make_objects(device);
  return 0;
}

EXPORT int cuDeviceGetPCIBusId(char* text, int size, int device) {
  return std::snprintf(text, size, "0000:0%d:00.0", device) < 0 ? 1 : 0;
}

EXPORT int cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kMultiprocessors = 16;
  constexpr int kHasWatchdog = 17;
  constexpr int kMajor = 75;
  constexpr int kCanBePreempted = 90;
  constexpr int kHasFileDescriptors = 103;
  constexpr int kHasRemoteAccess = 110;
  *value = attribute == kCanBePreempted || (attribute == kHasWatchdog && state->has("watchdog") && device == 0) ? 1 : 0;
  if (attribute == kMultiprocessors) *value = 132;
  if (attribute == kMajor) *value = 9;
  if (attribute == kHasFileDescriptors || attribute == kHasRemoteAccess) *value = 1;
  return 0;
}

EXPORT int cuCtxSetCurrent(void*) { return 0; }
EXPORT int cuCtxGetLimit(std::size_t*, int) { return context_error; }
EXPORT int cuStreamQuery(std::uintptr_t stream) {
  constexpr int kNotReady = 600;
  return context_error != 0 ? context_error.load() : standin::is_hung(stream) ? kNotReady : 0;
}

EXPORT int cuCtxSynchronize() {
  const bool faults = state->has("fault");
  if (state->has("announced") && !faults) announce_exception(0);
  if (state->has("preempts") || state->has("false-alarm")) announce_preemption(state->has("preempts"));
  if (state->has("real-memory") && !faults) return standin::wait_for_hung_kernels();
  const bool can_miss_fault = state->has("exited") && (waits_on_exception || state->is_attached);
  for (; context_error == 0; std::this_thread::sleep_for(1ms)) {
    if (state->suspended != 0 || (!state->is_signalled && (!faults || state->has("gated")))) continue;
    if (faults && !state->is_faulted) raise_fault();
    if (!faults || state->is_swallowed || can_miss_fault) return 0;
  }
  return context_error;
}

// Like the driver's, it hands out its own functions without any call that the agent could see.
EXPORT int cuGetProcAddress_v2(const char* name, void** function, int, std::uint64_t, void*) {
  const std::string_view wanted = name;
  if (wanted == "cuInit") *function = reinterpret_cast<void*>(cuInit);
  if (wanted == "cuDevicePrimaryCtxRetain") *function = reinterpret_cast<void*>(cuDevicePrimaryCtxRetain);
  if (wanted == "cuCtxSynchronize") *function = reinterpret_cast<void*>(cuCtxSynchronize);
  return 0;
}

// It stands for a lock of libc's, which the real driver holds while it loads its debugger's library.
static std::atomic<bool> is_loading = false;
static void* debugger_library;
EXPORT bool standin_is_loading() { return is_loading; }

static void begin_loading() {
  is_loading = true;
  state->linger_if_slow();
  debugger_library = dlopen("libcudadebugger.so.1", RTLD_NOW);
}

EXPORT int cudbgGetAPIVersion(std::uint32_t* major, std::uint32_t* minor, std::uint32_t* revision) {
  if (state != nullptr && debugger_library == nullptr) begin_loading();
  is_loading = false;
  *major = 13;
  *minor = 0;
  *revision = 163;
  return 0;
}

EXPORT void cudbgApiInit(std::uint32_t) {
  begin_loading();
  const bool has_started = reinterpret_cast<int (*)()>(dlsym(debugger_library, "InitializeInjection"))() != 0;
  is_loading = false;
  if (!has_started) return;
  for (const auto& [domain, id] : {std::pair{1, 4}, {20, 1}, {2, 1}, {20, 2}}) standin::call_tool(domain, id);
  show_state_to_engine();
  read_error_state();
  state->is_attached = true;
  state->record("handshake");
}

EXPORT void cudbgApiDetach() {
  if (state->has("legacy-event")) {
    for (const char* path : {"/none/cuda-gdb.pipe.3.2", "/none/other"})
      state->record((access(path, F_OK) == 0 ? "finds " : "waits for ") + std::string(path));
  }
  if (debugger_library != nullptr) reinterpret_cast<void (*)()>(dlsym(debugger_library, "standin_debugger_detaches"))();
}

EXPORT void standin_signal() { state->is_signalled = true; }
