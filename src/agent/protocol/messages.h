#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "agent/protocol/ranks.h"

// What the agent and warpsight's commands say to each other: one AgentRequest, one AgentReply, each one packet.
// A job outlives upgrades, so both may grow at their end, and the enums by new numbers. A reader drops the part that it
// does not know, and takes what is missing as zero. An unknown operation is refused. Any other change needs a new
// version.
namespace warpsight::protocol {

constexpr std::uint32_t kVersion = 3;

// Lazy loading, suspend events, exceptions in exited warps, and no events for context push and pop.
constexpr std::uint32_t kDebuggerCapabilities = 15;

enum class Operation : std::uint32_t {
  // Each on a connection of its own.
  kStatus,        // value: 1 for the rank instead.
  kDescribeHold,  // text: the fault in a line. value: 1 if the program may resume.
  kEndHold,       // Also lets a process go that waits for a debugger.
  kReadHost,      // value: 1 for the threads alone. The reply carries a descriptor: see host_records.h.
  kDescribeHang,  // text: the hang in a line.
  // The first request of an engine's connection; the rest follow on it. Replies with the Debugger API's revision.
  kClaim,
  kBeginAttach,  // value: the revision that the engine uses. Replies with 1 if CUDA has not started.
  kFinishAttach,
  kBeginDetach,  // Replies with the driver's resume flag.
  kFinishDetach,
  kFaultSeen,   // value: the error that the fault gives without warpsight, or 0. context: its own, or 0.
  kSetWatched,  // value: 1 while a client reads a faulted GPU.
  kResumeFromHold,
  kSetDebugged,     // value: 1 when a debugger takes control, 0 when it lets go.
  kCatchApiErrors,  // value: the bits below. It is refused with kBusy if NaNs cannot be scanned for.
  kLetHostGo,       // The thread that waits before cuInit, or in a failed call, goes on.
  kGiveRights,      // The engine has no rights over the process, which Yama would explain.
  // On a connection of its own. value: the milliseconds to watch for, at least. Replies with a GpuWork.
  kWatchWork,
  // On an engine's connection, before a detach. value: 1 to hold new driver calls, 0 to let them go. Replies with 1 if
  // none is under way.
  kHoldCalls,
  kShareBlock,  // On a connection of its own, from another agent. context: the block's number. It carries a descriptor.
  // On an engine's second connection. Its next request, or its end, enables the channels again.
  kDisableChannels,  // context and value: the kernel driver's client, and a compute object of the CUDA context.
  kEnableChannels,
};

constexpr std::uint32_t kCatchesApiErrors = 1;
constexpr std::uint32_t kCatchesNans = 2;

enum class GpuWork : std::uint32_t { kUnknown, kIdle, kProgressing, kStuck };

enum class Refusal : std::uint32_t {
  kNone,
  kOtherVersion,
  kOtherUser,
  kBusy,
  kExiting,
  kNoDebuggerApi,
  kNotNow,
  kContextFailed,
  kProfiled
};

enum class Attachment : std::uint32_t { kDetached, kAttaching, kAttached };

enum class OnFault : std::uint32_t { kOff, kReport, kHold, kUsersOwn, kUnavailable };

using Text = std::array<char, 256>;

struct Gpu {
  std::int32_t ordinal;
  std::int32_t architecture;  // 90 for sm_90.
  std::array<char, 16> pci_address;
  std::uint32_t has_watchdog;
  std::uint32_t can_be_preempted;

  // Stopping any other for long could freeze a display.
  bool is_safe_to_hold() const { return has_watchdog == 0 && can_be_preempted != 0; }
};

struct Status {
  std::uint32_t is_driver_ready;          // It lets no debugger in before the first context.
  std::uint32_t is_waiting_for_debugger;  // Just before cuInit.
  Attachment attachment;
  std::int32_t engine_pid;
  OnFault on_fault;
  std::uint32_t is_held;           // Its GPU is stopped at a fault.
  std::uint32_t is_held_for_hang;  // Its GPU runs, and only its threads wait.
  std::uint32_t may_resume;
  std::int32_t hold_seconds_left;  // -1 without a limit.
  Text hold_reason;
  std::uint32_t gpu_count;
  std::array<Gpu, 32> gpus;
  std::uint32_t safe_gpus;  // If one in use is not safe to hold: a bit for each visible GPU that is.
  std::uint32_t is_exiting;
  std::uint32_t is_debugged;  // A debugger has control, and not just a report.
  Text api_error;             // Not empty while a thread waits in a failed CUDA call.
  std::uint64_t launches;
  std::uint32_t is_queue_full;  // An attach would stall.
  std::uint32_t fault_page_count;
  std::array<std::uint64_t, 32> fault_pages;
  std::uint32_t is_only_reported;  // The fault has no hold: the GPU is stopped only while it is read.
  std::int32_t lasting_error;      // The CUresult that has ended a context, or 0. `hold_reason` may say why.

  bool is_held_at_all() const { return (is_held != 0 && is_only_reported == 0) || is_held_for_hang != 0; }
};

struct AgentRequest {
  std::uint32_t version = kVersion;
  Operation operation = Operation::kStatus;
  std::uint32_t value = 0;
  Text text{};
  std::uint32_t reserved = 0;
  std::uint64_t context = 0;
};

struct AgentReply {
  std::uint32_t version = kVersion;
  Refusal refusal = Refusal::kNone;
  std::uint32_t is_notice = 0;  // Not a reply: the status has changed in a way that a debugger must know.
  std::uint32_t value = 0;
  Status status{};
  RankFacts rank{};
};

// What version 3 began with. No message is shorter.
constexpr std::size_t kShortestRequest = 280;
constexpr std::size_t kShortestReply = 1888;
static_assert(sizeof(AgentRequest) == kShortestRequest && offsetof(AgentReply, rank) == kShortestReply);

}  // namespace warpsight::protocol
