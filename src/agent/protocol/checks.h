#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "agent/protocol/host_records.h"
#include "agent/protocol/tally.h"

// How `--check` is chosen, and what the agent tells a report of a finding. docs/checks.md describes the checks.
namespace warpsight::protocol {

constexpr const char* kCheckVariable = "WARPSIGHT_CHECK";  // Names from kCheckNames, with commas between.
constexpr const char* kCheckBudgetVariable = "WARPSIGHT_CHECK_BUDGET_MIB";
constexpr const char* kErrorExitCodeVariable = "WARPSIGHT_ERROR_EXITCODE";

// Bits.
constexpr std::uint32_t kCheckMemory = 1;
constexpr std::uint32_t kGuardBefore = 2;
constexpr std::uint32_t kCheckLeaks = 4;
constexpr std::uint32_t kCheckNans = 8;
constexpr std::uint32_t kCheckInfinities = 16;

struct CheckName {
  std::string_view name;
  std::uint32_t checks;
};
constexpr std::array<CheckName, 6> kCheckNames{{{"memory", kCheckMemory},
                                                {"memory=before", kCheckMemory | kGuardBefore},
                                                {"leaks", kCheckLeaks},
                                                {"nan", kCheckNans},
                                                {"inf", kCheckNans | kCheckInfinities},
                                                {"off", 0}}};

// Null for a name that is not there.
constexpr const CheckName* check_named(std::string_view name) {
  const auto* found = std::ranges::find(kCheckNames, name, &CheckName::name);
  return found != kCheckNames.end() ? found : nullptr;
}

// A debugger hears of a finding as it does of a failed call, by a text that starts so.
constexpr std::string_view kFindingPrefix = "A check has found ";

enum class FindingKind : std::uint32_t {
  kDamagedCanary,
  kWriteAfterFree,
  kBadFree,
  kBadCopy,
  kLeak,
  kNewNan,
  kNewInfinity,
  kArrivedNan,  // It was there before the launch, and no scanned kernel had made one.
};

// It holds all that its report needs, since the GPU may be so far behind that the recorder has dropped it.
struct FindingRecord {
  static constexpr Tag kTag = Tag::kFinding;
  LaunchRecord launch;  // With a serial of 0 there is none.
  std::uint64_t address;
  std::uint64_t count;   // Of bytes, or for a leak of blocks.
  std::uint64_t serial;  // Of the last work that had been queued when the memory was looked at.
  RecordId stack;        // Of the call in which that was.
  FindingKind kind;
  std::array<char, 36> call;
};

// A tensor, or a block as the driver gives it.
struct CheckedMemory {
  TensorRecord record;
  MemoryKind kind;
  std::uint16_t is_tensor;
  std::int16_t argument;  // Of the launch, or -1.
};

// The first is what the finding is about, and the others are the launch's memory as it was before the launch.
struct FindingMemoryRecord {
  static constexpr Tag kTag = Tag::kFindingMemory;
  CheckedMemory memory;
  Tally tally;
};

}  // namespace warpsight::protocol
