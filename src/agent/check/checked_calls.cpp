#include "agent/check/checked_calls.h"

#include "agent/check/closing.h"
#include "agent/check/copies.h"
#include "agent/check/findings.h"
#include "agent/check/heap.h"
#include "agent/check/nan_scan.h"
#include "agent/check/options.h"
#include "agent/check/sharing.h"
#include "agent/check/turns.h"
#include "agent/faults/wait_guard.h"
#include "agent/frameworks/pytorch_allocator.h"
#include "agent/intercept/contexts.h"
#include "agent/recorder/allocations.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/launches.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/work_calls.h"
#include "agent/stacks/stack_store.h"

namespace warpsight::agent {
namespace {

using protocol::FindingKind;
using protocol::MemoryKind;

constexpr DriverResult kInvalidValue = 1;

bool is_named(Variant variant, std::string_view name) { return variant.wrapped->name == name; }

// What an allocation asks for. A stream of 0 stands for one that is ready at once.
struct Wanted {
  std::uint64_t size;
  std::uint64_t pitch = 0;
  Address stream = 0;

  Wanted(const DriverCall& call, Variant variant) : size(call[1]) {
    constexpr std::uint64_t kPitchAlignment = 512;
    if (variant.wrapped->role == Role::kAllocatePitched) {
      pitch = rounded_up(call[2], kPitchAlignment);
      if (__builtin_mul_overflow(pitch, call[3], &size)) size = 0;
    } else if (variant.wrapped->role == Role::kAllocateInStream) {
      stream = named_stream(call[is_named(variant, "cuMemAllocAsync") ? 2 : 3], variant);
    }
  }

  MemoryKind kind() const { return stream != 0 ? MemoryKind::kStreamOrdered : MemoryKind::kDevice; }
};

// A pool of the program's own has properties that we would not keep.
bool is_ours_to_guard(const DriverCall& call, Variant variant, const Wanted& wanted) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 42;
  const auto element = static_cast<unsigned>(call[4]);
  const bool is_refused = wanted.size == 0 || wanted.size > kLargest || call[0] == 0 ||
                          (wanted.pitch != 0 && (call[1] == 0 || (element != 4 && element != 8 && element != 16)));
  if (is_refused || is_pytorch_growing_its_pool()) return false;
  Address context = current_context();
  if (wanted.stream > kPerThreadStream) call_driver("cuStreamGetCtx", wanted.stream, &context);
  const bool is_plain = variant.wrapped->role != Role::kAllocateManaged &&
                        !is_named(variant, "cuMemAllocFromPoolAsync") && context == current_context();
  if (!is_plain) count_passed(Passed::kOtherKind);
  return is_plain;
}

bool allocate_with_guard(const DriverCall& call, Variant variant, const Wanted& wanted) {
  if (!is_checking(protocol::kCheckMemory) || !is_ours_to_guard(call, variant, wanted)) return false;
  const SharedTurn turn;
  const protocol::RecordId stack = store_stack(call);
  const Address address = allocate_guarded(
      {{0, wanted.size, wanted.stream, latest_serial(), stack}, wanted.kind(), 0, -1}, variant.wrapped->name);
  if (address == 0) return false;
  *pointer_to<Address>(call[0]) = address;
  if (wanted.pitch != 0) *pointer_to<std::uint64_t>(call[1]) = wanted.pitch;
  record_allocation(address, wanted.size, wanted.kind(), stack);
  hook_late_libraries();
  return true;
}

DriverResult allocate(const DriverCall& call, Variant variant, PlainCall plain) {
  const Wanted wanted(call, variant);
  if (!allocate_with_guard(call, variant, wanted)) {
    DriverResult result = plain(call, variant);
    if (give_up_guards_for(result, wanted.size)) result = plain(call, variant);
    if (result != kSuccess) return result;
  }
  if (is_checking(protocol::kCheckNans) && variant.wrapped->role != Role::kAllocateManaged) {
    const SharedTurn turn;
    watch_new_block(call.output(0), wanted.stream);
  }
  return kSuccess;
}

// As the driver's own free does, it first waits for the GPU.
DriverResult free_guarded(const DriverCall& call, Variant variant, const Guarded& block) {
  const Occasion occasion{variant.wrapped->name, store_stack(call)};
  const bool is_ordered = is_named(variant, "cuMemFreeAsync");
  const bool waits = !is_ordered && !is_any_capture_open();
  if (const Address context = context_of_guarded(call[0]); waits && context != 0) {
    const InContext inside(context);
    const std::uint64_t serial = submitted_serial(call);
    if (const DriverResult result = confirm_wait(call_driver("cuCtxSynchronize")); result != kSuccess) return result;
    note_context_finished(context, serial);
  }
  const SharedTurn turn;
  if (waits ? free_at_once(call[0], occasion)
            : free_in_stream(call[0], is_ordered ? named_stream(call[1], variant) : 0, occasion)) {
    stop_sharing(call[0]);
    record_free(call[0], occasion.stack);
    return kSuccess;
  }
  Finding finding{finding_in(occasion.call, occasion.stack, FindingKind::kBadFree)};
  finding.record.address = call[0];
  finding.add(block.memory);
  report_finding(finding);
  return kInvalidValue;
}

DriverResult free_block(const DriverCall& call, Variant variant, PlainCall plain) {
  stop_watching(call[0]);
  if (const std::optional<Guarded> block = guarded_at(call[0])) return free_guarded(call, variant, *block);
  const DriverResult result = plain(call, variant);
  if (result != kInvalidValue || !is_checking(protocol::kCheckMemory) || is_any_capture_open()) return result;
  Finding finding{finding_in(variant.wrapped->name, store_stack(call), FindingKind::kBadFree)};
  finding.record.address = call[0];
  report_finding(finding);
  return result;
}

// The driver refuses a copy that leaves one of its own blocks, but sees only our pages. One that writes to
// read-only pages would end the context with no kernel to name.
bool is_bad_access(const DriverCall& call, Variant variant, Touched touched, bool is_write) {
  const std::optional<Guarded> block = touched.size != 0 ? guarded_at(touched.start) : std::nullopt;
  if (!block) return false;
  const std::uint64_t offset = touched.start - block->address();
  const bool is_inside = offset < block->size() && touched.size <= block->size() - offset;
  if (is_inside && block->memory.record.is_freed == 0 && !(is_write && block->pages.is_read_only)) return false;
  Finding finding{finding_in(variant.wrapped->name, store_stack(call), FindingKind::kBadCopy)};
  finding.record.address = touched.start;
  finding.record.count = touched.size;
  finding.add(block->memory);
  report_finding(finding);
  return true;
}

DriverResult copy_memory(const DriverCall& call, Variant variant, PlainCall plain, const Copy& copy) {
  const SharedTurn turn;
  if (is_bad_access(call, variant, copy.destination, true) || is_bad_access(call, variant, copy.source, false))
    return kInvalidValue;
  copy.is_known ? note_unscanned_write(copy.destination.start) : note_unscanned_work();
  return plain(call, variant);
}

DriverResult end_context_with_checks(const DriverCall& call, Variant variant, PlainCall plain) {
  const bool is_primary = variant.wrapped->role == Role::kReleaseDevice;
  const Address context = is_primary ? address_of(primary_context_of(static_cast<int>(call[0]))) : call[0];
  // Libraries retain and release the context as they please, and only the last release ends it.
  if (context != 0 && !is_named(variant, "cuDevicePrimaryCtxRelease"))
    take_last_look(context, {variant.wrapped->name, store_stack(call)});
  judge_all_inspections();
  const JudgingPause pause;
  return plain(call, variant);
}

DriverResult dispatch_checked(const DriverCall& call, Variant variant, PlainCall plain) {
  switch (variant.wrapped->role) {
    case Role::kAllocate:
    case Role::kAllocatePitched:
    case Role::kAllocateManaged:
    case Role::kAllocateInStream: return allocate(call, variant, plain);
    case Role::kFree:
      return is_named(variant, "cuMemFreeHost") ? plain(call, variant) : free_block(call, variant, plain);
    case Role::kDestroyContext:
    case Role::kReleaseDevice: return end_context_with_checks(call, variant, plain);
    case Role::kDestroyStream: forget_stream_in_heap(call[0]); break;
    case Role::kLaunchGraph: {
      const SharedTurn turn;
      paint_freed_tensors();
      note_unscanned_graph();
      return plain(call, variant);
    }
    case Role::kWaitForContext:
    case Role::kWaitForStream:
      // A program that has waited for the GPU should have its findings.
      if (has_unpainted_tensors()) {
        const SharedTurn turn;
        paint_freed_tensors();
      }
      [[fallthrough]];
    default:
      if (const std::optional<Copy> copy = copy_in(variant.wrapped->name, call))
        return copy_memory(call, variant, plain, *copy);
  }
  return plain(call, variant);
}

}  // namespace

DriverResult make_checked_call(const DriverCall& call, Variant variant, PlainCall plain) {
  const DriverResult result = dispatch_checked(call, variant, plain);
  judge_inspections();
  return result;
}

// Apart from the path of an unchecked launch, which is kept short.
[[gnu::noinline]] DriverResult make_checked_launch(const DriverCall& call, Address stream, const KernelRequest& request,
                                                   Address packed) {
  DriverResult result = kSuccess;
  if (const SharedTurn turn; is_checking(protocol::kCheckNans)) {
    const LaunchArguments arguments(request, packed);
    if (has_unpainted_tensors()) paint_freed_tensors_in(arguments);
    result = launch_and_scan(call, stream, request, arguments);
  } else {
    if (has_unpainted_tensors()) paint_freed_tensors_in(LaunchArguments(request, packed));
    result = launch_kernel(call, stream, request);
  }
  judge_inspections();
  return result;
}

bool give_up_guards_for(DriverResult result, std::uint64_t size) {
  constexpr DriverResult kOutOfMemory = 2;
  constexpr Milliseconds kTimeout = 10'000;
  if (result != kOutOfMemory || !is_checking(protocol::kCheckMemory)) return false;
  const SoleTurn turn(kTimeout);
  return turn && make_room(size);
}

}  // namespace warpsight::agent
