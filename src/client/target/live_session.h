#pragma once

#include <filesystem>

#include "client/target/engine_link.h"
#include "core/model/inspect.h"

namespace warpsight {

// A running process whose GPUs are stopped, through its engine. However the session ends, the engine resumes them.
class LiveSession : public Inspect {
 public:
  // Joins the process's engine, or starts one. `timeout` covers the attach and all reading.
  LiveSession(pid_t pid, std::chrono::milliseconds timeout);

  // Lets the GPUs run. Returns the seconds for which they were stopped, or null if the detach is still under way.
  std::optional<double> leave();

  // Lets the GPUs run for that long, and returns the seconds for which they had been stopped. Null if they must stay
  // stopped. References to the devices as they were stay valid.
  std::optional<double> run_briefly(std::chrono::milliseconds duration);

  void set_fault_time(std::optional<double> time) { faulted_at_ = time; }
  void resume_from_hold();
  void write_full_dump(const std::filesystem::path& path);

  pid_t pid() const { return link_.pid(); }

  ProcessFacts process() override;
  std::shared_ptr<const HostState> host() override;
  const std::vector<Device>& devices() override { return devices_; }
  std::vector<Module> modules() override;
  std::vector<Context> contexts() override;
  SharedBytes image(const Module& module) override;
  std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) override;
  bool callers_are_costly() const override { return true; }
  std::optional<WarpRegisters> registers(WarpRef warp) override;
  std::optional<RegisterColumn> register_column(WarpRef warp, Register wanted) override;
  std::optional<Bytes> read(LaneRef lane, MemoryRange range) override;
  std::optional<MemoryRegion> shared_memory(WarpRef warp) override;
  std::optional<MemoryRegion> local_memory(LaneRef lane) override;
  std::optional<Bytes> parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) override;

 protected:
  EngineLink& link() { return link_; }
  void read_devices();

 private:
  EngineLink link_;
  std::vector<Device> devices_;
  std::vector<Device> earlier_devices_;
  std::optional<double> faulted_at_;
};

}  // namespace warpsight
