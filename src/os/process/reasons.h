#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/failure.h"

namespace warpsight {

// Stable: scripts match on the code. Each has an entry in docs/troubleshooting.md, and a test checks that.
struct ReasonCode {
  std::string_view code;

  bool operator==(const ReasonCode&) const = default;
};

namespace reason {

// Of a process.
constexpr ReasonCode kNoCuda{"no-cuda"};
constexpr ReasonCode kCudaNotStarted{"cuda-not-started"};
constexpr ReasonCode kNoAgent{"no-agent"};
constexpr ReasonCode kSwitchedOff{"switched-off"};
constexpr ReasonCode kAgentInactive{"agent-inactive"};
constexpr ReasonCode kForked{"forked"};
constexpr ReasonCode kOtherUser{"other-user"};
constexpr ReasonCode kNotDumpable{"not-dumpable"};
constexpr ReasonCode k32Bit{"32-bit"};
constexpr ReasonCode kStatic{"static"};
constexpr ReasonCode kSetuid{"setuid"};
constexpr ReasonCode kOtherTool{"other-tool"};
constexpr ReasonCode kMpsClient{"mps-client"};
constexpr ReasonCode kOtherNamespace{"other-namespace"};
constexpr ReasonCode kStopped{"stopped"};
constexpr ReasonCode kNoAnswer{"no-answer"};
constexpr ReasonCode kAgentVersion{"agent-version"};
constexpr ReasonCode kSocketTaken{"socket-taken"};

// Of --inject.
constexpr ReasonCode kPtraceDenied{"ptrace-denied"};
constexpr ReasonCode kTraced{"traced"};
constexpr ReasonCode kNoSafePoint{"no-safe-point"};
constexpr ReasonCode kUnsupportedRuntime{"unsupported-runtime"};
constexpr ReasonCode kInjectFailed{"inject-failed"};

// Of the machine.
constexpr ReasonCode kNoDriver{"no-driver"};
constexpr ReasonCode kOldDriver{"old-driver"};
constexpr ReasonCode kNoDebuggerLibrary{"no-debugger-library"};
constexpr ReasonCode kNoDeviceAccess{"no-device-access"};
constexpr ReasonCode kNoGpu{"no-gpu"};
constexpr ReasonCode kGpusHidden{"gpus-hidden"};
constexpr ReasonCode kGpuGeneration{"gpu-generation"};
constexpr ReasonCode kWatchdog{"watchdog"};
constexpr ReasonCode kPtraceScope{"ptrace-scope"};
constexpr ReasonCode kNoNvdisasm{"no-nvdisasm"};
constexpr ReasonCode kFolderUnwritable{"folder-unwritable"};
constexpr ReasonCode kBadInstallation{"bad-installation"};
constexpr ReasonCode kBadSettings{"bad-settings"};
constexpr ReasonCode kBadLog{"bad-log"};
constexpr ReasonCode kSelfTestFailed{"self-test-failed"};

}  // namespace reason

// What stands in the way of an attach.
struct Obstacle {
  ReasonCode reason;
  std::string cause;  // Of a process, it completes "Process 123 ...". Of the machine, it stands alone.
  std::string fix;
  bool is_injectable = false;  // --inject is worth trying.

  std::string text() const { return std::format("{} [{}]; {}", cause, reason.code, fix); }
};

// A machine's obstacle, said of a process.
inline Obstacle from_here(Obstacle obstacle) {
  obstacle.cause = "cannot be attached to from here: " + obstacle.cause;
  return obstacle;
}

[[noreturn]] inline void refuse(pid_t pid, const Obstacle& obstacle) { fail("process {} {}", pid, obstacle.text()); }

}  // namespace warpsight
