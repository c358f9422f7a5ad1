#pragma once

#include <optional>

#include "base/descriptor.h"

namespace warpsight {

// Raise it whenever a request, a reply or a struct in core/model/gpu_state.h changes.
constexpr std::uint32_t kEngineProtocol = 3;

// A request starts with one of these, and a reply with an Outcome.
enum class EngineRequest : std::uint32_t {
  kJoin,   // The protocol, and the time until which the GPUs may be kept stopped. Answered once they are.
  kLeave,  // Answered with the seconds for which they were stopped, once they run again or another client has them.
  kResumeFromHold,
  kProcess,
  kDevices,
  kModules,
  kImage,
  kCallers,
  kRegisters,
  kSharedMemory,
  kLocalMemory,
  kParameters,
  kWriteFullDump,
  kContexts,
  kRegisterColumn,
  kRead,
  kRunBriefly,

  // For the one client that has control. It has no deadline, and waits while other clients read.
  kTakeControl,
  kSetBreakpoints,
  kCatchApiErrors,
  kResume,  // Whether to stop at loads, and the code revision that the breakpoints were set for.
  kWait,
  kPause,
  kStep,
  kRunUntil,
  kWrite,
  kWriteRegister,
  kCodeRevision,
};

// All but the first are followed by the reason.
enum class Outcome : std::uint8_t { kDone, kFailed, kTargetEnded };

// Messages over a stream socket. No wait outlasts its deadline.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // False, or null, at the deadline or if the other side has gone.
  bool send(ByteView message, Deadline deadline);
  std::optional<Bytes> receive(Deadline deadline, std::uint64_t largest);

  int descriptor() const { return socket_.get(); }

 private:
  bool send_all(ByteView bytes, Deadline deadline);
  bool receive_all(std::span<std::uint8_t> bytes, Deadline deadline);

  Descriptor socket_;
};

// Binding is what makes a process the engine of `pid`. Empty if another has the address.
Descriptor listen_as_engine(pid_t pid);

}  // namespace warpsight
