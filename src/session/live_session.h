#pragma once

#include <filesystem>

#include "host/process.h"
#include "protocol/messages.h"
#include "session/channel.h"
#include "target/inspect.h"

namespace warpsight {

// A running process whose GPUs are stopped, through its engine. However the session ends, the engine resumes them.
class LiveSession final : public Inspect {
 public:
  // The time is up, or the engine is gone. Not a Failure, which readers may turn into a note and go on.
  struct Lost : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  // Joins the process's engine, or starts one. `timeout` covers the attach and all reading.
  LiveSession(pid_t pid, std::chrono::milliseconds timeout);

  // Lets the GPUs run. Returns the seconds for which they were stopped, or null if the detach is still under way.
  std::optional<double> leave();

  void resume_from_hold();
  void write_full_dump(const std::filesystem::path& path);

  pid_t pid() const { return process_.pid; }
  const protocol::Status& status_before() const { return status_before_; }

  ProcessFacts process() override;
  const std::vector<Device>& devices() override { return devices_; }
  std::vector<Module> modules() override;
  SharedBytes image(const Module& module) override;
  std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) override;
  bool callers_are_costly() const override { return true; }
  std::optional<WarpRegisters> registers(WarpRef warp) override;
  std::optional<MemoryRegion> shared_memory(WarpRef warp) override;
  std::optional<MemoryRegion> local_memory(LaneRef lane) override;
  std::optional<Bytes> parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) override;

 private:
  bool try_to_join();
  std::optional<Bytes> exchange(ByteView request);
  [[noreturn]] void explain_silence() const;

  template <typename Result, typename... Arguments>
  Result call(EngineRequest request, const Arguments&... arguments);

  Process process_;
  protocol::Status status_before_{};
  std::chrono::milliseconds timeout_;
  Deadline deadline_;
  Channel channel_{Descriptor()};
  bool has_joined_ = false;
  std::vector<Device> devices_;
};

}  // namespace warpsight
