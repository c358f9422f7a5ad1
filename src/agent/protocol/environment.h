#pragma once

// How `warpsight run` and `warpsight env` set the agent up, and how the agent starts warpsight.
namespace warpsight::protocol {

constexpr const char* kSwitchVariable = "NSIGHT_CUDA_DEBUGGER";
constexpr const char* kOnFaultVariable = "WARPSIGHT_ON_FAULT";  // "report", "off", "hold" or "hold=SECONDS"
constexpr const char* kOnFaultExecVariable = "WARPSIGHT_ON_FAULT_EXEC";
constexpr const char* kSnapshotFolderVariable = "WARPSIGHT_SNAPSHOT_DIR";
constexpr const char* kRecordVariable = "WARPSIGHT_RECORD";  // "on" or "off"
constexpr const char* kHangTimeoutVariable = "WARPSIGHT_HANG_TIMEOUT_MS";
constexpr const char* kOnHangVariable = "WARPSIGHT_ON_HANG";    // "report", "kill", "hold" or "hold=SECONDS"
constexpr const char* kPacingVariable = "WARPSIGHT_PACING_MS";  // The longest wait before a full queue; 0 for none.

// "all", or "name:NAME" and "rank:N" with commas between.
constexpr const char* kWaitForDebuggerVariable = "WARPSIGHT_WAIT_FOR_DEBUGGER";
// A path. Only the first process to make a link there waits, and the link holds its pid. It waits only while the
// debugger holds a lock on the link's folder.
constexpr const char* kWaitTicketVariable = "WARPSIGHT_WAIT_TICKET";
constexpr int kDefaultHoldSeconds = 600;
// For tests: the time of the watch that is on when no time-out is set.
constexpr const char* kDefaultHangTimeVariable = "WARPSIGHT_TEST_HANG_MS";

constexpr const char* kAgentFileName = "libwarpsight-agent.so";

// Without "warpsight" in it, so that `pkill warpsight` does not kill an engine while it is attached.
constexpr const char* kEngineProcessName = "ws-engine";

// What an automatic report inherits from the agent. It hangs up when the program may go on.
constexpr int kReportLinkDescriptor = 3;

}  // namespace warpsight::protocol
