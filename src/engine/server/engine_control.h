#pragma once

#include <format>

#include "engine/driver/live_control.h"
#include "engine/protocol/channel.h"

namespace warpsight {

// A held program that exits waits for its hold to end, and can be debugged until then.
inline bool is_program_exiting(const protocol::Status& status) { return status.is_exiting != 0 && status.is_held == 0; }

inline std::string target_ended_text(pid_t pid) {
  return std::format("process {} ended while warpsight was attached", pid);
}

// The engine's state while a debugger has control: whether the GPUs run, and what it has yet to hear.
class EngineControl {
 public:
  // Fails if the GPUs must not be held.
  EngineControl(Attachment& attachment, LiveGpu& gpu);

  // True if the warps may have moved since, and must be looked at again.
  bool answer(EngineRequest request, ByteReader& arguments);

  // Null while nothing has happened.
  std::optional<TargetEvent> take_event();
  // Why the debugger must let go; empty if it need not.
  std::string reason_to_leave() const;

  bool is_running() const { return is_running_; }
  bool has_moved_warps() const { return has_moved_warps_; }
  void note_stop();

  // The GPUs must be stopped.
  void let_go();

 private:
  void resume(bool stops_at_loads, std::uint32_t known_revision);
  void let_loads_go();

  Attachment& attachment_;
  LiveControl live_;
  bool is_running_ = false;
  bool has_moved_warps_ = false;
  bool has_missed_load_ = false;
  bool has_told_api_error_ = false;
  // A look is a stop of our own, to find warps at a breakpoint of which the driver has said nothing.
  bool is_looking_ = false;
  std::chrono::seconds look_interval_{};
  Deadline next_look_;
};

}  // namespace warpsight
