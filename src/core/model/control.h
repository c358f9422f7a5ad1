#pragma once

#include <chrono>
#include <set>
#include <string>

#include "core/model/inspect.h"

namespace warpsight {

struct CodeSite {
  DeviceId device{};
  CodeAddress address{};

  auto operator<=>(const CodeSite&) const = default;
};

// What stops the program on the host's side.
struct HostCatches {
  bool api_errors = false;
  bool nans = false;  // It starts the scan for them, which then goes on.

  bool operator==(const HostCatches&) const = default;
};

struct TargetEvent {
  enum class Kind : std::uint8_t {
    kNone,
    kStopped,     // The warps say why, if there is a reason at all.
    kCodeLoaded,  // The GPUs run, but the new code does not until `resume`.
    kApiError,    // The GPUs are stopped, and a host thread waits in the failed call or finding that `text` describes.
  };

  Kind kind{};
  std::string text;
};

// Moves and changes the GPUs of a live process. Each move renews what the process's Inspect says.
class Control {
 public:
  virtual ~Control() = default;

  // Replaces all of them. A warp that has met one passes it when it moves.
  virtual void set_breakpoints(const std::set<CodeSite>& sites) = 0;
  virtual void catch_on_host(HostCatches wanted) = 0;

  virtual void resume(bool stops_at_loads) = 0;
  // Returns kNone after a moment without news.
  virtual TargetEvent wait() = 0;
  virtual void pause() = 0;

  // These move only the warps that they name, and cannot be interrupted: the caller must know that they will arrive.
  virtual void step(LaneRef lane, bool is_trap) = 0;
  virtual void run_until(const std::vector<WarpRef>& warps_of_one_sm, CodeAddress address) = 0;

  virtual void write(LaneRef lane, Space space, std::uint64_t address, ByteView bytes) = 0;
  virtual void write_register(LaneRef lane, Register target, std::uint32_t value) = 0;

  // Tells the agent what a fault is. Only a brkpt may be forgiven, and then the warps can move again.
  virtual void describe_fault(const std::string& summary, bool may_resume) = 0;
  virtual void forgive_fault() = 0;

  virtual void detach() = 0;
  virtual void kill() = 0;
};

}  // namespace warpsight
