#include "agent/faults/wait_guard.h"

#include <atomic>

#include "agent/attach/engine_session.h"
#include "agent/faults/error_codes.h"
#include "agent/faults/exceptions.h"
#include "agent/faults/fatal_pages.h"
#include "agent/faults/fault_policy.h"
#include "agent/faults/fault_route.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kNoticeTimeout = 2'000;
constexpr Milliseconds kEngineTimeout = 30'000;

// Signs whose fault has reached the program, or turned out to be harmless.
constinit std::atomic<std::uint32_t> settled_signs = 0;

// What the kernel driver shows of faults before libcuda acts on them.
std::uint32_t count_signs() { return fatal_page_count() + exception_count(); }

void wait_while_fault_is_in_hand() {
  while (is_fault_in_hand()) nap();  // The fault route keeps its own deadlines.
}

}  // namespace

void wait_for_pending_fault() {
  const std::uint32_t signs = count_signs();
  if (signs != settled_signs) {
    // An engine looks for faults before it detaches.
    wait_for(kEngineTimeout, [] { return is_fault_known() || !has_engine(); });
    wait_for(kNoticeTimeout, [] { return is_fault_known() || context_error() != kSuccess; });
  }
  wait_while_fault_is_in_hand();
  settled_signs = signs;
}

DriverResult confirm_wait(DriverResult result) {
  if (result != kSuccess) return result;
  if (count_signs() == settled_signs.load(std::memory_order_relaxed) && !is_fault_in_hand()) return kSuccess;
  wait_for_pending_fault();
  return context_error();
}

extern "C" [[gnu::used]] DriverResult warpsight_pass_to_program(DriverResult result) {
  if (!is_lasting_error(result)) return result;
  note_lasting_error(result, catches_faults());
  wait_while_fault_is_in_hand();
  settled_signs = count_signs();
  return translated(result);
}

}  // namespace warpsight::agent
