#pragma once

#include <map>
#include <set>

#include "host/agent_link.h"
#include "live/debugger_api.h"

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

  // Stops every GPU on which the program has a context.
  void suspend();

  protocol::Reply tell_agent(protocol::Operation operation, std::uint32_t value = 0);

  Phase phase() const { return phase_; }
  pid_t pid() const { return pid_; }
  const DebuggerApi& api() const { return api_; }
  const std::set<DeviceId>& suspended_devices() const { return suspended_; }
  std::optional<Clock::time_point> resumed_at() const { return resumed_at_; }

  // What the agent last said: the driver itself waits at a fault.
  bool is_target_held() const { return is_target_held_; }

  // True, once, after the driver has stopped the GPU by itself, which it does at a fault.
  bool take_driver_stop() { return std::exchange(has_driver_stopped_, false); }

  // Empty unless the driver has reported an internal error.
  const std::string& driver_error() const { return driver_error_; }

  struct Image {
    Module module;
    std::uint64_t handle = 0;
  };
  const std::map<std::pair<DeviceId, ModuleId>, Image>& images() const { return images_; }

 private:
  void drain_events();
  void handle(const CUDBGEvent& event);
  void resume();
  void finish_detach();

  pid_t pid_;
  DebuggerApi api_;
  AgentLink agent_;
  Phase phase_ = Phase::kDetached;
  bool is_api_running_ = false;
  bool is_step_complete_ = false;
  bool has_driver_stopped_ = false;
  bool is_target_held_ = false;
  std::optional<Clock::time_point> resumed_at_;
  std::string driver_error_;
  std::map<ContextId, DeviceId> contexts_;
  std::set<DeviceId> suspended_;
  std::map<std::pair<DeviceId, ModuleId>, Image> images_;
};

}  // namespace warpsight
