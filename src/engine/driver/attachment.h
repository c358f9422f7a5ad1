#pragma once

#include <map>
#include <set>

#include "engine/driver/debugger_api.h"
#include "engine/driver/gpu_turn.h"
#include "engine/driver/preemption.h"
#include "os/process/agent_link.h"

namespace warpsight {

// The engine's half of the attach and detach handshakes, and the driver's events. A step that was begun is never given
// up, because the driver crashes a program whose debugger has gone: waits here end only with the answer or the program.
class Attachment {
 public:
  enum class Phase : std::uint8_t { kDetached, kAttaching, kAttached, kDetaching };

  // The program has ended.
  struct TargetGone {};

  // Checks all that can be checked without touching the program's driver.
  explicit Attachment(pid_t pid);

  void begin_attach();
  void begin_detach();

  // Call it when either descriptor is readable. It completes an attach or a detach.
  void handle_events();
  std::array<int, 2> descriptors() const { return {DebuggerApi::wakeup_descriptor(), agent_.descriptor()}; }

  // Stops every GPU on which the program has a context. Returns those for which the driver may have given up: it then
  // lists the warps of the stop before, or none.
  std::set<DeviceId> suspend();
  // Lets one of those run, and stops it again. False if it is as doubtful as before.
  bool suspend_again(DeviceId device);
  void suspend_without_running(DeviceId device);
  void resume();
  // Once the driver has given up a stop, it gives up the later ones too, and each takes 5 s.
  bool has_slow_stops() const { return has_slow_stops_; }

  // While this is on, a load of code keeps the program's thread waiting until `acknowledge_loads`.
  void hold_loads(bool is_wanted) { holds_loads_ = is_wanted; }
  bool has_held_load() const { return has_held_load_; }
  void acknowledge_loads();
  // Grows with every change to the loaded code.
  std::uint32_t code_revision() const { return code_revision_; }

  protocol::AgentReply tell_agent(protocol::Operation operation, std::uint32_t value = 0, ContextId context = {});

  Phase phase() const { return phase_; }
  pid_t pid() const { return pid_; }
  int host_memory() const { return host_memory_.get(); }
  const DebuggerApi& api() const { return api_; }
  const std::set<DeviceId>& suspended_devices() const { return suspended_; }
  std::optional<Clock::time_point> resumed_at() const { return resumed_at_; }

  const std::map<ContextId, DeviceId>& contexts() const { return contexts_; }
  // What the agent last said.
  const protocol::Status& status() const { return status_; }

  // True, once, after the driver has stopped the GPU by itself, which it does at a fault or a breakpoint.
  bool take_driver_stop() { return std::exchange(has_driver_stopped_, false); }

  // Empty unless the driver has reported an internal error.
  const std::string& driver_error() const { return driver_error_; }

  struct Image {
    Module module;
    std::uint64_t handle = 0;
  };
  const std::map<std::pair<DeviceId, ModuleId>, Image>& images() const { return images_; }

 private:
  bool suspend_in_time(DeviceId device);
  void settle_given_up_stops();
  void drain_events();
  void handle(const CUDBGEvent& event);
  void note_load();
  std::optional<protocol::AgentReply> receive_from_agent();
  void finish_detach();

  pid_t pid_;
  DebuggerApi api_;
  AgentLink agent_;
  Descriptor host_memory_;
  GpuTurns turns_;
  Preemption preemption_;
  Phase phase_ = Phase::kDetached;
  bool is_api_running_ = false;
  bool is_step_complete_ = false;
  bool has_driver_stopped_ = false;
  bool has_slow_stops_ = false;
  bool holds_loads_ = false;
  bool has_held_load_ = false;
  std::uint32_t code_revision_ = 0;
  protocol::Status status_{};
  std::optional<Clock::time_point> resumed_at_;
  Clock::time_point detach_start_;
  std::string driver_error_;
  std::map<ContextId, DeviceId> contexts_;
  std::set<DeviceId> suspended_;
  std::set<DeviceId> given_up_;
  std::map<std::pair<DeviceId, ModuleId>, Image> images_;
};

}  // namespace warpsight
