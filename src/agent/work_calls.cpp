#include "agent/work_calls.h"

#include "agent/allocations.h"
#include "agent/contexts.h"
#include "agent/graphs.h"
#include "agent/hang_watch.h"
#include "agent/launches.h"
#include "agent/pacing.h"
#include "agent/recording.h"
#include "agent/stack_store.h"
#include "agent/streams.h"
#include "agent/wait_guard.h"

namespace warpsight::agent {
namespace {

using protocol::MemoryKind;

// As CUlaunchConfig starts.
struct LaunchConfig {
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  Address stream;
};

Address named_stream(Address handle, Variant variant) {
  return handle != 0 ? handle : variant.is_per_thread ? kPerThreadStream : kLegacyStream;
}

KernelRequest request_in_arguments(const DriverCall& call) {
  const auto number = [&call](std::size_t index) { return static_cast<std::uint32_t>(call[index]); };
  return {call[0],
          {number(1), number(2), number(3)},
          {number(4), number(5), number(6)},
          number(7),
          pointer_to<const void* const>(call[9])};
}

void record_added_node(const DriverCall& call) {
  constexpr Address kKernelHandle = 56;  // Only in the newer struct, the one in which the function may be null.
  auto request = load<KernelRequest>(OwnMemory(), call[4]);
  if (request.function == 0) request.function = load(OwnMemory(), call[4] + kKernelHandle);
  record_graph_node(call[1], describe_kernel(call, request).call);
}

DriverResult wait(const DriverCall& call, Variant variant, Address stream) {
  const std::uint64_t serial = submitted_serial();
  const DriverResult result = confirm_wait(call.forward());
  if (result != kSuccess) return result;
  if (variant.wrapped->role == Role::kWaitForContext) {
    note_context_finished(variant.names_context && call[0] != 0 ? call[0] : current_context(), serial);
  } else if (variant.wrapped->stream >= 0 || call[2] != 0) {  // A copy of no bytes waits for nothing.
    note_stream_finished(call, stream, serial);
  }
  return result;
}

// Only afterwards does the driver say whether a release has destroyed the context.
DriverResult release_device(const DriverCall& call) {
  const int device = static_cast<int>(call[0]);
  const Address context = address_of(primary_context_of(device));
  forget_streams_of(context);
  const DriverResult result = call.forward();
  unsigned flags = 0;
  int is_alive = 1;
  if (result == kSuccess) call_driver("cuDevicePrimaryCtxGetState", device, &flags, &is_alive);
  if (is_alive != 0) return result;
  forget_kernels();
  if (is_recording()) record_end_of_context(call, context);
  return result;
}

DriverResult create_event(const DriverCall& call) {
  const DriverResult result = call.forward();
  if (result == kSuccess) note_event(call.output(0), call[1]);
  return result;
}

void record_success(const DriverCall& call, Role role) {
  const auto allocated = [&call](MemoryKind kind) { record_allocation(call, call.output(0), call[1], kind); };
  switch (role) {
    case Role::kAllocate: return allocated(MemoryKind::kDevice);
    case Role::kAllocateManaged: return allocated(MemoryKind::kManaged);
    case Role::kAllocatePinned: return allocated(MemoryKind::kPinned);
    case Role::kAllocateInStream: return allocated(MemoryKind::kStreamOrdered);
    case Role::kAllocatePitched:
      return record_allocation(call, call.output(0), call.output(1) * call[3], MemoryKind::kDevice);
    case Role::kMap: return record_allocation(call, call[0], call[1], MemoryKind::kMapped);
    case Role::kAddKernelNode: return record_added_node(call);
    case Role::kCloneGraph: return record_graph_clone(call.output(0), call[1]);
    case Role::kInstantiate: return record_executable(call.output(0), call[1], store_stack(call));
    case Role::kUpdateExecutable: return record_executable(call[0], call[1], store_stack(call));
    case Role::kDestroyContext: return record_end_of_context(call, call[0]);
    default: return;
  }
}

DriverResult dispatch(const DriverCall& call, Variant variant) {
  const Role role = variant.wrapped->role;
  const Address stream = named_stream(variant.wrapped->stream >= 0 ? call[variant.wrapped->stream] : 0, variant);
  switch (role) {
    case Role::kLaunchGraph: return launch_graph(call, stream, call[0]);
    case Role::kQueue: return queue_other_work(call, stream);
    case Role::kCreateEvent: return create_event(call);
    case Role::kRecordEvent: return is_timed_event(call[0]) ? queue_other_work(call, stream) : call.forward();
    case Role::kCopyToHost: return confirm_wait(queue_other_work(call, stream));
    case Role::kWait: return confirm_wait(call.forward());
    case Role::kWaitForStream:
    case Role::kWaitForContext: return wait(call, variant, stream);
    case Role::kReleaseDevice: return release_device(call);
    case Role::kFree:
    case Role::kUnmap:
      return is_recording() ? free_and_record(call, call[0], role == Role::kUnmap ? call[1] : 0) : call.forward();
    // A handle is forgotten first, as another thread may be given it as soon as the driver is done.
    case Role::kDestroyStream:
      if (call[0] > kPerThreadStream) forget_stream(call[0]);
      break;
    case Role::kDestroyContext: forget_streams_of(call[0]); [[fallthrough]];
    case Role::kUnloadCode: forget_kernels(); break;
    case Role::kDestroyGraph: forget_graph(call[0]); break;
    case Role::kDestroyExecutable: forget_executable(call[0]); break;
    case Role::kBeginCapture: note_capture(); break;
    default: break;
  }
  const DriverResult result = call.forward();
  if (result == kSuccess && is_recording()) record_success(call, role);
  return result;
}

}  // namespace

// In one piece, as a program comes here with cold caches, and each page and line of code costs.
[[gnu::flatten, gnu::hot]] DriverResult follow_launch(Variant variant, void* function,
                                                      const DriverCall::Arguments& arguments, Address frame) {
  if (!is_following_work() || arguments[0] == 0) return DriverCall::forward(function, arguments);
  const DriverCall call(variant.wrapped->name, function, arguments, frame);
  KernelRequest request = request_in_arguments(call);
  Address stream = call[8];
  if (variant.wrapped->role == Role::kLaunchWithConfig) {
    const auto config = load<LaunchConfig>(OwnMemory(), call[0]);
    request = {call[1], config.grid, config.block, config.shared_bytes, pointer_to<const void* const>(call[2])};
    stream = config.stream;
  }
  const DriverResult result = launch_kernel(call, named_stream(stream, variant), request);
  wait_while_held_for_hang();
  return result;
}

DriverResult follow_call(const DriverCall& call, Variant variant) {
  if (is_following_work()) {
    const DriverResult result = dispatch(call, variant);
    wait_while_held_for_hang();
    return result;
  }
  const Role role = variant.wrapped->role;
  const bool may_wait = role >= Role::kWait && role <= Role::kCopyToHost;
  return may_wait ? confirm_wait(call.forward()) : call.forward();
}

}  // namespace warpsight::agent
