#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "core/model/coordinates.h"

namespace warpsight {

// The driver's number for an exception (CUDBGException_t); core/model/fault_kind.h gives the meanings.
enum class ExceptionCode : std::uint32_t { kNone = 0 };

struct DeviceShape {
  std::uint32_t pci_bus = 0;
  std::uint32_t pci_device = 0;
  std::uint32_t sms = 0;
  std::uint32_t warps_per_sm = 0;
  std::uint32_t registers = 0;
  std::uint32_t predicates = 0;
  std::uint32_t uniform_registers = 0;
  std::uint32_t uniform_predicates = 0;
};

// One launch of a kernel.
struct Grid {
  GridId id{};
  ContextId context{};
  ModuleId module{};
  CodeAddress entry{};
  Dim3 grid_dim;
  Dim3 block_dim;
  Dim3 cluster_dim;
  std::uint32_t host_thread = 0;
};

struct Warp {
  WarpRef ref;
  Dim3 block_idx;
  Dim3 cluster_idx;
  Dim3 first_thread;  // That of lane 0, whether or not lane 0 still lives.
  GridId grid{};
  LaneMask valid = 0;
  LaneMask active = 0;
  LaneMask faulting = 0;  // The lanes that report `exception`: for an address, all of them.
  ExceptionCode exception{};
  CodeAddress error_pc{};           // A warp runs on after its fault, so this differs from where it rests.
  std::uint64_t trapped = 0;        // Non-zero if it executed a trap or brkpt.
  std::uint64_t at_breakpoint = 0;  // Non-zero if its active lanes met one of the debugger's breakpoints.
  std::array<CodeAddress, kLanesPerWarp> pcs{};

  bool has_fault() const { return exception != ExceptionCode::kNone || trapped != 0; }
  CodeAddress active_pc() const { return pcs[first_lane(active != 0 ? active : valid)]; }
};

// An exception as its multiprocessor holds it, which is all that remains when the warp has exited.
struct SmException {
  std::uint32_t sm = 0;
  ExceptionCode exception{};
  CodeAddress error_pc{};
};

// A stopped GPU.
struct Device {
  DeviceId id{};
  std::string name;
  std::string chip;
  std::string arch;
  DeviceShape shape;
  std::vector<Grid> grids;
  std::vector<Warp> warps;  // By slot.
  std::vector<SmException> sm_exceptions;
  std::optional<bool> has_watchdog;  // A dump does not say.
  std::optional<bool> can_be_preempted;

  // Null if the source does not describe the grid.
  const Grid* grid(GridId grid_id) const;
  // Null if the slot is empty.
  const Warp* warp(WarpRef ref) const;
  bool has_fault() const;
};

struct Module {
  ModuleId id{};
  ContextId context{};
  std::uint64_t size = 0;
  DeviceId device{};
  std::uint32_t revision = 0;        // Its image changes whenever lazy loading loads a function.
  std::uint64_t is_drivers_own = 0;  // Non-zero for the code behind printf, malloc and the like.
};

// Return addresses, innermost first.
using CallChain = std::vector<CodeAddress>;

struct LaneRegisters {
  std::vector<std::uint32_t> general;
  std::vector<std::uint32_t> predicates;
};

struct WarpRegisters {
  std::vector<LaneRegisters> lanes;  // One for each of the 32; empty inside for a lane that is gone.
  LaneRegisters uniform;
};

struct MemoryRegion {
  std::uint64_t base = 0;
  Bytes bytes;

  bool holds(std::uint64_t address, std::uint64_t size) const {
    return address >= base && size <= bytes.size() && address - base <= bytes.size() - size;
  }
};

// Where a launcher has put a process in a job.
struct JobPlace {
  std::optional<std::string> id;
  std::uint32_t rank = 0;
  std::optional<std::uint32_t> size;
  std::string launcher;  // "slurm", "open-mpi", "mpich", "torchrun", "nccl" or "other"

  bool operator==(const JobPlace&) const = default;
};

// What is known of the host process. A dump written by the driver says none of it.
struct ProcessFacts {
  std::int32_t pid = 0;
  std::string host;
  std::string command;
  std::vector<std::uint64_t> fault_pages;  // The 4 KiB pages for which the kernel driver saw a fatal GPU access.
  // NOLINTBEGIN(readability-redundant-member-init): so that they may be left out.
  std::optional<JobPlace> job{};
  std::optional<double> faulted_at{};  // When the agent noticed a fault, in seconds since 1970.
  // NOLINTEND(readability-redundant-member-init)
};

}  // namespace warpsight
