#include "agent/recorder/work_calls.h"

#include <mutex>

#include "agent/attach/debugger_library.h"
#include "agent/check/checked_calls.h"
#include "agent/check/closing.h"
#include "agent/check/options.h"
#include "agent/faults/fatal_pages.h"
#include "agent/faults/fault_route.h"
#include "agent/faults/wait_guard.h"
#include "agent/intercept/contexts.h"
#include "agent/recorder/allocations.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/hang_watch.h"
#include "agent/recorder/launches.h"
#include "agent/recorder/pacing.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/streams.h"
#include "agent/stacks/stack_store.h"

namespace warpsight::agent {
namespace {

using protocol::MemoryKind;

KernelRequest request_in_arguments(const DriverCall& call) {
  const auto number = [&call](std::size_t index) { return static_cast<std::uint32_t>(call[index]); };
  return {call[0],
          {number(1), number(2), number(3)},
          {number(4), number(5), number(6)},
          number(7),
          pointer_to<const void* const>(call[9])};
}

protocol::KernelCall kernel_of_node(const DriverCall& call, Address parameters) {
  constexpr Address kKernelHandle = 56;  // Only in the newer struct, the one in which the function may be null.
  auto request = load<KernelRequest>(OwnMemory(), parameters);
  if (request.function == 0) request.function = load(OwnMemory(), parameters + kKernelHandle);
  return describe_kernel(call, request).call;
}

// CUgraphNodeParams, as far as we read it.
struct AnyNode {
  enum class Type : int { kKernel = 0, kChild = 4, kConditional = 13 };

  explicit AnyNode(Address address) : type(load<Type>(OwnMemory(), address)), parameters(address + 16) {}
  Address child() const { return load(OwnMemory(), parameters); }
  // The empty graphs that the driver has made for a conditional node.
  std::span<const Address> bodies() const {
    return {load<const Address*>(OwnMemory(), parameters + 16), load<std::uint32_t>(OwnMemory(), parameters + 12)};
  }

  Type type;
  Address parameters;
};

void record_any_node(const DriverCall& call, const AnyNode& node) {
  if (node.type == AnyNode::Type::kKernel) record_graph_node(call[1], kernel_of_node(call, node.parameters));
  if (node.type == AnyNode::Type::kChild) record_child_graph(call[1], node.child());
  if (node.type != AnyNode::Type::kConditional) return;
  record_child_graph(call[1], 0);  // Gives the graph its number, which the bodies share.
  for (const Address body : node.bodies()) record_graph_clone(body, call[1]);
}

void record_any_change(const DriverCall& call, Address executable, const AnyNode& node) {
  if (node.type == AnyNode::Type::kKernel) record_node_change(executable, kernel_of_node(call, node.parameters));
  if (node.type == AnyNode::Type::kChild) record_child_of_executable(executable, node.child());
}

DriverResult wait(const DriverCall& call, Variant variant, Address stream) {
  const std::uint64_t serial = submitted_serial(call);
  const DriverResult result = confirm_wait(call.forward_ungated());
  if (result != kSuccess) return result;
  if (variant.wrapped->role == Role::kWaitForContext) {
    note_context_finished(variant.is_v2 && call[0] != 0 ? call[0] : current_context(), serial);
  } else if (variant.wrapped->stream >= 0 || call[2] != 0) {  // A copy of no bytes waits for nothing.
    note_stream_finished(call, stream, serial);
  }
  return result;
}

DriverResult begin_capture(const DriverCall& call) {
  note_capture_begun();
  const DriverResult result = call.forward();
  if (result != kSuccess) note_capture_ended();
  return result;
}

DriverResult end_capture(const DriverCall& call) {
  constexpr DriverResult kInvalidated = 901;
  constexpr DriverResult kUnjoined = 904;
  const DriverResult result = call.forward();
  if (result == kSuccess || result == kInvalidated || result == kUnjoined) note_capture_ended();
  return result;
}

// Its streams go with it, and the driver knows them by the context that stands for it.
DriverResult destroy_green_context(const DriverCall& call) {
  clear_debuggers_contexts();
  Address context = 0;
  if (call_driver("cuCtxFromGreenCtx", &context, call[0]) != kSuccess) return call.forward();
  const EndOfContext end(context);
  return call.forward();
}

// Only afterwards does the driver say whether the release of a device has destroyed its context.
DriverResult end_context(const DriverCall& call, Role role) {
  const int device = static_cast<int>(call[0]);
  const Address context = role == Role::kDestroyContext ? call[0] : address_of(primary_context_of(device));
  if (is_fault_in_hand()) wait_for_pending_fault();
  clear_debuggers_contexts();
  const std::scoped_lock alive(context_lifetimes());
  std::optional<EndOfContext> end;
  if (is_following_work()) end.emplace(context);
  const DriverResult result = call.forward();
  unsigned flags = 0;
  int is_alive = result != kSuccess ? 1 : 0;
  if (role == Role::kDestroyContext) {
    forget_context(pointer_to(context));
  } else if (result == kSuccess) {
    call_driver("cuDevicePrimaryCtxGetState", device, &flags, &is_alive);
  }
  if (is_alive != 0) return result;
  note_context_gone();
  if (!is_fault_in_hand()) forget_fatal_pages();
  if (is_following_work()) forget_kernels();
  forget_checks_of(context);
  if (is_recording()) record_end_of_context(call, context);
  return result;
}

DriverResult create_event(const DriverCall& call) {
  const DriverResult result = call.forward();
  if (result == kSuccess) note_event(call.output(0), call[1]);
  return result;
}

void record_success(const DriverCall& call, Variant variant) {
  const auto allocated = [&call](MemoryKind kind) {
    record_allocation(call.output(0), call[1], kind, store_stack(call));
  };
  if (variant.wrapped->role == Role::kAllocate || variant.wrapped->role == Role::kMap) hook_late_libraries();
  switch (variant.wrapped->role) {
    case Role::kAllocate: return allocated(MemoryKind::kDevice);
    case Role::kAllocateManaged: return allocated(MemoryKind::kManaged);
    case Role::kAllocatePinned: return allocated(MemoryKind::kPinned);
    case Role::kAllocateInStream: return allocated(MemoryKind::kStreamOrdered);
    case Role::kAllocatePitched:
      return record_allocation(call.output(0), call.output(1) * call[3], MemoryKind::kDevice, store_stack(call));
    case Role::kMap: return record_allocation(call[0], call[1], MemoryKind::kMapped, store_stack(call));
    case Role::kAddKernelNode: return record_graph_node(call[1], kernel_of_node(call, call[4]));
    case Role::kAddNode: return record_any_node(call, AnyNode(call[variant.is_v2 ? 5 : 4]));
    case Role::kAddChildNode: return record_child_graph(call[1], call[4]);
    case Role::kChangeKernelNode: return record_node_change(0, kernel_of_node(call, call[1]));
    case Role::kChangeNode: return record_any_change(call, 0, AnyNode(call[1]));
    case Role::kChangeExecutableKernel: return record_node_change(call[0], kernel_of_node(call, call[2]));
    case Role::kChangeExecutableNode: return record_any_change(call, call[0], AnyNode(call[2]));
    case Role::kChangeExecutableChild: return record_child_of_executable(call[0], call[2]);
    case Role::kStreamWaitsForEvent: return record_stream_wait(named_stream(call[0], variant));
    case Role::kCloneGraph: return record_graph_clone(call.output(0), call[1]);
    case Role::kInstantiate: return record_executable(call.output(0), call[1], store_stack(call));
    case Role::kUpdateExecutable: return record_executable(call[0], call[1], store_stack(call));
    default: return;
  }
}

DriverResult dispatch(const DriverCall& call, Variant variant) {
  const Role role = variant.wrapped->role;
  const Address stream = named_stream(variant.stream_argument() >= 0 ? call[variant.stream_argument()] : 0, variant);
  switch (role) {
    case Role::kLaunchGraph: return launch_graph(call, stream, call[0]);
    case Role::kQueue: return queue_other_work(call, stream);
    case Role::kCreateEvent: return create_event(call);
    case Role::kRecordEvent: return is_timed_event(call[0]) ? queue_other_work(call, stream) : call.forward();
    case Role::kCopyBatch:
    case Role::kCopyToHost: return confirm_wait(queue_other_work(call, stream));
    case Role::kWait: return confirm_wait(call.forward_ungated());
    case Role::kWaitForStream:
    case Role::kWaitForContext: return wait(call, variant, stream);
    case Role::kDestroyGreenContext: return destroy_green_context(call);
    case Role::kBeginCapture: return begin_capture(call);
    case Role::kEndCapture: return end_capture(call);
    case Role::kFree:
    case Role::kUnmap:
      return is_recording() ? free_and_record(call, call[0], role == Role::kUnmap ? call[1] : 0) : call.forward();
    // A handle is forgotten first, as another thread may be given it as soon as the driver is done.
    case Role::kDestroyStream:
      if (call[0] > kPerThreadStream) note_stream_destroyed(call, call[0]);
      break;
    case Role::kUnloadCode: forget_kernels(); break;
    case Role::kDestroyGraph: forget_graph(call[0]); break;
    case Role::kDestroyExecutable: forget_executable(call[0]); break;
    default: break;
  }
  const DriverResult result = call.forward();
  if (result == kSuccess && is_recording()) record_success(call, variant);
  return result;
}

DriverResult follow_plainly(const DriverCall& call, Variant variant) {
  const Role role = variant.wrapped->role;
  if (role == Role::kDestroyContext || role == Role::kReleaseDevice) return end_context(call, role);
  if (is_following_work()) {
    const DriverResult result = dispatch(call, variant);
    wait_while_held_for_hang();
    return result;
  }
  const bool may_wait = role >= Role::kWait && role <= Role::kCopyToHost;
  return may_wait ? confirm_wait(call.forward_ungated()) : call.forward();
}

// For an agent that records no work. The launch may load code, so it still passes the call gate.
[[gnu::cold, gnu::noinline]] DriverResult launch_unfollowed(Variant variant, void* function,
                                                            const DriverCall::Arguments& arguments, Address frame) {
  return DriverCall(variant.wrapped->name, function, arguments, frame).forward();
}

}  // namespace

// In one piece, as a program comes here with cold caches, and each page and line of code costs.
[[gnu::flatten, gnu::hot]] DriverResult follow_launch(Variant variant, void* function,
                                                      const DriverCall::Arguments& arguments, Address frame) {
  if (!is_following_work() || arguments[0] == 0) [[unlikely]]
    return launch_unfollowed(variant, function, arguments, frame);
  const bool has_config = variant.wrapped->role == Role::kLaunchWithConfig;
  const auto* config = pointer_to<const LaunchConfig>(arguments[0]);
  const Address stream = named_stream(has_config ? config->stream : arguments[8], variant);
  const DriverCall call(variant.wrapped->name, function, arguments, frame);
  const KernelRequest request = has_config ? KernelRequest{call[1], config->grid, config->block, config->shared_bytes,
                                                           pointer_to<const void* const>(call[2])}
                                           : request_in_arguments(call);
  const DriverResult result = is_checking() ? make_checked_launch(call, stream, request, call[has_config ? 3 : 10])
                                            : launch_kernel(call, stream, request);
  wait_while_held_for_hang();
  return result;
}

DriverResult follow_call(const DriverCall& call, Variant variant) {
  return is_checking() ? make_checked_call(call, variant, follow_plainly) : follow_plainly(call, variant);
}

}  // namespace warpsight::agent
