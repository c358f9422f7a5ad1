#include "agent/check/findings.h"

#include <cstdio>
#include <mutex>

#include "agent/attach/api_errors.h"
#include "agent/attach/engine_session.h"
#include "agent/faults/fault_policy.h"
#include "agent/recorder/hang_watch.h"
#include "agent/recorder/streams.h"
#include "agent/support/handle_map.h"
#include "agent/support/helper.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

constexpr std::uint32_t kMostReports = 10;

constinit Mutex reporting;
constinit HandleMap<bool, 2048> places_seen;
constinit std::atomic<std::uint32_t> count = 0;

constinit SpinLock present_lock;
constinit const Finding* present = nullptr;

void set_present(const Finding* finding) {
  const std::scoped_lock guard(present_lock);
  present = finding;
}

// Damage is seen wherever the memory happens to be looked at, so its place is where the memory was made.
std::uint64_t place_of(const Finding& finding) {
  using enum protocol::FindingKind;
  const protocol::FindingRecord& record = finding.record;
  const bool is_damage = record.kind == kDamagedCanary || record.kind == kWriteAfterFree;
  const std::uint64_t place = record.launch.serial != 0
                                  ? protocol::mixed(record.launch.call.stack, record.launch.call.name)
                              : is_damage ? finding.memory.front().memory.record.stack
                                          : record.stack;
  return protocol::mixed(protocol::mixed(1, place), static_cast<std::uint64_t>(record.kind)) | 1;
}

}  // namespace

protocol::FindingRecord finding_in(const char* call, protocol::RecordId stack, protocol::FindingKind kind) {
  protocol::FindingRecord record{.serial = latest_serial(), .stack = stack, .kind = kind};
  std::strncpy(record.call.data(), call, record.call.size() - 1);
  return record;
}

void report_finding(const Finding& finding) {
  const std::scoped_lock guard(reporting);
  const std::uint64_t place = place_of(finding);
  if (places_seen.find(place) != nullptr || !places_seen.set(place, true)) return;
  if (++count == kMostReports + 1)
    say("process %d has more than %u findings; the rest are only counted.", getpid(), kMostReports);
  if (count > kMostReports) return;
  describe_hang({"an error"});
  set_present(&finding);
  await_report(start_check_report());
  set_present(nullptr);
  if (is_debugged()) {
    protocol::Text text{};
    std::snprintf(text.data(), text.size(), "%.*s%.230s", static_cast<int>(protocol::kFindingPrefix.size()),
                  protocol::kFindingPrefix.data(), hang_summary().data());
    wait_for_debugger_to_resume(text);
  } else if (const Milliseconds time = time_to_hold(); time > 0) {
    hold_threads(time);
  }
}

std::uint32_t finding_count() { return count; }

void write_finding(RecordFile& file) {
  const std::scoped_lock guard(present_lock);
  if (present == nullptr) return;
  file.add(present->record);
  for (const auto& memory : std::span(present->memory).first(present->memory_count)) file.add(memory);
}

}  // namespace warpsight::agent
