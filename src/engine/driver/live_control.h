#pragma once

#include "engine/driver/live_gpu.h"

namespace warpsight {

// The engine's side of Control: the driver's calls that move or change a GPU.
class LiveControl {
 public:
  LiveControl(Attachment& attachment, LiveGpu& gpu) : attachment_(attachment), api_(attachment.api()), gpu_(gpu) {}

  void set_breakpoints(const std::set<CodeSite>& sites);
  bool has_breakpoints() const { return !breakpoints_.empty(); }
  // Where warps were broken at a breakpoint, at the last stop.
  std::set<CodeSite> sites_with_warps() const;
  void resume();
  void step(LaneRef lane, bool is_trap);
  void run_until(const std::vector<WarpRef>& warps, CodeAddress address);
  void write(LaneRef lane, Space space, std::uint64_t address, ByteView bytes);
  void write_register(LaneRef lane, Register target, std::uint32_t value);

 private:
  Attachment& attachment_;
  const DebuggerApi& api_;
  LiveGpu& gpu_;
  std::set<CodeSite> breakpoints_;
};

}  // namespace warpsight
