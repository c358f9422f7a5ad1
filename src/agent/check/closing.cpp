#include "agent/check/closing.h"

#include <cstdio>
#include <cstdlib>

#include "agent/check/findings.h"
#include "agent/check/heap.h"
#include "agent/check/nan_scan.h"
#include "agent/check/nan_verdicts.h"
#include "agent/check/options.h"
#include "agent/check/replaced_calls.h"
#include "agent/check/sharing.h"
#include "agent/check/turns.h"
#include "agent/faults/fault_route.h"
#include "agent/frameworks/pytorch.h"
#include "agent/lifecycle.h"
#include "agent/recorder/allocations.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/recording.h"
#include "agent/support/handle_map.h"

// musl has none.
extern "C" [[gnu::weak]] int optional_on_exit(void (*)(int, void*), void*) asm("on_exit");

namespace warpsight::agent {
namespace {

// A program that ends does not wait for its kernels, and one may never end.
constexpr Milliseconds kLastLookTimeout = 5'000;

constinit std::atomic<pid_t> checked_process = 0;
constinit std::atomic<bool> is_nan_check_awaited = false;
constinit std::atomic<bool> has_missed_last_look = false;

struct Leak {
  protocol::AllocationRecord first;
  std::uint64_t blocks;
};

// One finding for each place. PyTorch's pool never gives its blocks back, so they would all be named.
void report_leaks(Address context) {
  if (!is_checking(protocol::kCheckLeaks) || has_pytorch()) return;
  static constinit HandleMap<Leak, 256> leaks;
  for_each_live_block(context, [](const protocol::AllocationRecord& block) {
    if (block.kind == protocol::MemoryKind::kMapped) return;  // Its owner is a pool.
    const Leak* known = leaks.find(block.stack + 1);
    leaks.set(block.stack + 1, known != nullptr ? Leak{known->first, known->blocks + 1} : Leak{block, 1});
  });
  leaks.erase_if([](const Leak& leak) {
    const protocol::AllocationRecord& block = leak.first;
    Finding finding{finding_in("", block.stack, protocol::FindingKind::kLeak)};
    finding.record.address = block.address;
    finding.record.count = leak.blocks;
    finding.add({{block.address, block.size, 0, block.born, block.stack}, block.kind, 0, -1});
    report_finding(finding);
    return true;
  });
}

void say_what_was_guarded() {
  const auto [guarded, passed, most_extra_bytes] = heap_counts();
  constexpr std::array kReasons{"over the budget", "for graphs and pools", "of other kinds", "that the driver refused"};
  std::array<char, 200> reasons{};
  std::uint64_t all = guarded;
  for (std::size_t at = 0, used = 0; at < passed.size(); all += passed[at++]) {
    if (passed[at] != 0)
      used += std::snprintf(&reasons[used], reasons.size() - used, "%s %lu %s", used == 0 ? "; not guarded:" : ",",
                            passed[at], kReasons[at]);
  }
  say("  memory: %lu of %lu allocations were guarded, with up to %lu MiB more%s.", guarded, all, most_extra_bytes >> 20,
      reasons.data());
}

void say_what_was_scanned() {
  const ScanCounts counts = scan_counts();
  say("  nan: %lu of %lu launches had floating-point memory that was scanned.", counts.scanned_launches,
      counts.launches);
  if (counts.graph_launches > 0) say("  nan: %lu launches of graphs were not looked into.", counts.graph_launches);
  if (scaled_overflow_count() > 0) say("  nan: %lu overflows were left to the loss scaler.", scaled_overflow_count());
}

// It runs after all the program's destructors, which may still free memory.
void close_checks(int status, void*) {
  if (checked_process != getpid()) return;
  const bool has_faulted = lasting_error() != kSuccess;
  if (!has_faulted) report_leaks(0);
  if (is_checking()) {
    say("the checks of process %d had %u finding%s%s.", getpid(), finding_count(), finding_count() == 1 ? "" : "s",
        has_faulted            ? ", and ended at a GPU fault"
        : has_missed_last_look ? ", and did not see the end of its GPU work"
                               : "");
    if (is_checking(protocol::kCheckMemory)) say_what_was_guarded();
    if (is_checking(protocol::kCheckNans)) say_what_was_scanned();
  }
  const long code = number_in_variable(protocol::kErrorExitCodeVariable, 255, "an exit status");
  if (status != 0 || code <= 0 || (finding_count() == 0 && !has_faulted)) return;
  std::fflush(nullptr);
  _exit(static_cast<int>(code));
}

// What is registered before the program starts runs last.
[[gnu::constructor]] void register_closing() {
  if (optional_on_exit != nullptr && (is_set(protocol::kCheckVariable) || is_set(protocol::kErrorExitCodeVariable)))
    optional_on_exit(close_checks, nullptr);
}

}  // namespace

void start_checks() {
  checked_process = getpid();
  const std::uint32_t checks = wanted_checks() | (is_nan_check_awaited ? protocol::kCheckNans : 0);
  if (checks == 0) return;
  if (!is_recording())
    return say("process %d is not checked: that needs the recorder, which --record off or another tool turns off.",
               getpid());
  running_checks = checks;
  if (is_checking(protocol::kCheckMemory)) replace_linked_calls();
}

bool start_nan_check() {
  if (!is_active()) return is_nan_check_awaited = may_record();
  if (!is_recording()) return false;
  if ((running_checks.fetch_or(protocol::kCheckNans) & protocol::kCheckNans) == 0) watch_recorded_memory();
  return true;
}

void take_last_look(Address context, Occasion occasion) {
  if (!is_checking() || lasting_error() != kSuccess || is_any_capture_open()) return;
  const SoleTurn turn(kLastLookTimeout);
  if (turn) paint_freed_tensors();
  const bool is_idle = turn && await_contexts(context, kLastLookTimeout);
  if (is_idle) verify_heap(context, occasion);
  const bool has_missed = !is_idle || !await_contexts(context, kLastLookTimeout);
  // What it has missed in a context that goes on, the next look sees.
  if (has_missed && std::string_view(occasion.call) != kOnRequest) has_missed_last_look = true;
  judge_all_inspections();
  {
    const JudgingPause pause;
    report_unclaimed_overflow();
  }
}

void check_before_exit() {
  static constinit std::atomic<bool> has_looked = false;
  if (is_checking() && !has_looked.exchange(true)) take_last_look(0, {"exit", 0});
}

void forget_checks_of(Address context) {
  if (!is_checking()) return;
  if (lasting_error() == kSuccess) report_leaks(context);
  drop_inspections(context);
  forget_instruments(context);
  drop_heap(context);
  stop_watching_blocks();
}

void stop_checks_after_fork() {
  running_checks = 0;
  forget_sharing_after_fork();
}

}  // namespace warpsight::agent
