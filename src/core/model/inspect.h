#pragma once

#include <optional>
#include <span>

#include "core/model/gpu_state.h"
#include "core/model/host_state.h"
#include "core/model/memory.h"
#include "core/model/register.h"

namespace warpsight {

// Reads the stopped GPUs of one process, live or from a dump. Null means that the source does not have the thing.
class Inspect {
 public:
  virtual ~Inspect() = default;

  virtual ProcessFacts process() = 0;
  // Read afresh at each call. Fails, saying why, if it should be there and cannot be read.
  virtual std::shared_ptr<const HostState> host() { return nullptr; }
  virtual const std::vector<Device>& devices() = 0;
  virtual std::vector<Module> modules() = 0;
  virtual std::vector<Context> contexts() = 0;

  // The module's cubin, with load addresses.
  virtual SharedBytes image(const Module& module) = 0;

  // One answer for each lane. On a live GPU each costs over 100 microseconds of pause.
  virtual std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) = 0;
  virtual bool callers_are_costly() const = 0;

  // True if the stored callers of this warp were copied from a sample and not read from it.
  virtual bool callers_were_sampled(WarpRef /*warp*/) const { return false; }

  virtual std::optional<WarpRegisters> registers(WarpRef warp) = 0;
  // Much cheaper than all registers, on a live GPU.
  virtual std::optional<RegisterColumn> register_column(WarpRef warp, Register wanted) = 0;
  // Memory as that thread sees it.
  virtual std::optional<Bytes> read(LaneRef lane, MemoryRange range) = 0;
  virtual std::optional<MemoryRegion> shared_memory(WarpRef warp) = 0;
  virtual std::optional<MemoryRegion> local_memory(LaneRef lane) = 0;

  // The kernel's arguments, which lie at `offset` in constant bank 0.
  virtual std::optional<Bytes> parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) = 0;
};

}  // namespace warpsight
