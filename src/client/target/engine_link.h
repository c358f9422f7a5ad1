#pragma once

#include <stdexcept>

#include "agent/protocol/messages.h"
#include "engine/protocol/channel.h"
#include "engine/protocol/wire.h"
#include "os/process/process.h"

namespace warpsight {

// Only as far as the agent's status shows.
std::string why_attach_stalls(const protocol::Status& status);

// A client's connection to the engine of a running process. However it ends, the engine resumes the GPUs.
class EngineLink {
 public:
  // The time is up, or the engine is gone. Not a Failure, which readers may turn into a note and go on.
  struct Lost : std::runtime_error {
    using std::runtime_error::runtime_error;
  };
  // The time is up, and the program is still there.
  struct Late : Lost {
    using Lost::Lost;
  };

  // Joins the process's engine, or starts one. `timeout` covers the attach and all calls.
  EngineLink(pid_t pid, std::chrono::milliseconds timeout);

  template <typename Result, typename... Arguments>
  Result call(EngineRequest request, const Arguments&... arguments) {
    const std::optional<Bytes> reply = exchange(wire::pack(request, arguments...));
    if (!reply) explain_silence();
    if constexpr (!std::is_void_v<Result>)
      return wire::get<Result>(ByteReader(*reply, "the engine's reply").seek(sizeof(Outcome)));
  }

  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  pid_t pid() const { return process_.pid; }
  // The engine has said that the program is exiting or gone.
  bool has_target_ended() const { return has_target_ended_; }

 private:
  bool try_to_join();
  std::optional<Bytes> exchange(ByteView request);
  [[noreturn]] void explain_silence() const;

  Process process_;
  std::chrono::milliseconds timeout_;
  Deadline deadline_;
  Channel channel_{Descriptor()};
  bool has_joined_ = false;
  bool has_target_ended_ = false;
};

}  // namespace warpsight
