// What the Python module asks of the checks. python/warpsight/_checks.py is the other side.
#include "agent/check/closing.h"
#include "agent/check/findings.h"
#include "agent/check/heap.h"
#include "agent/check/options.h"
#include "agent/check/turns.h"
#include "agent/faults/wait_guard.h"
#include "agent/recorder/graphs.h"

namespace warpsight::agent {
namespace {

enum class Refusal : std::uint8_t { kNone, kNotChecking, kNotGuarded, kPartOfTensor, kCapturing, kByDriver };

Refusal protect(Address address, std::uint64_t size, bool is_wanted) {
  if (!is_checking(protocol::kCheckMemory)) return Refusal::kNotChecking;
  const std::optional<Guarded> block = guarded_at(address);
  if (!block || block->memory.is_tensor == 0 || block->memory.record.is_freed != 0) return Refusal::kNotGuarded;
  if (block->address() != address || block->size() != size) return Refusal::kPartOfTensor;
  if (is_any_capture_open()) return Refusal::kCapturing;
  // The GPU runs behind, and what was queued before this call must meet the pages as they were.
  const InContext inside(context_of_guarded(address));
  if (confirm_wait(call_driver("cuCtxSynchronize")) != kSuccess) return Refusal::kByDriver;
  const SharedTurn turn;
  return set_read_only(address, is_wanted) ? Refusal::kNone : Refusal::kByDriver;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int warpsight_protect(Address address, std::uint64_t size, bool is_wanted) {
  return static_cast<int>(protect(address, size, is_wanted));
}

// Returns how many findings there have been, once the work that is queued has been checked.
extern "C" [[gnu::visibility("default")]] std::uint32_t warpsight_check_now() {
  take_last_look(0, {kOnRequest, 0});
  return finding_count();
}

}  // namespace warpsight::agent
