#pragma once

#include <map>

#include "core/dump/dump_file.h"

namespace warpsight {

// What to keep of a target. Every warp's position is always kept.
struct DumpSelection {
  struct WarpDetail {
    std::array<const CallChain*, kLanesPerWarp> callers{};
    bool callers_sampled = false;
    bool with_registers_and_memory = false;
  };
  struct Parameters {
    std::uint32_t bank_offset = 0;
    Bytes bytes;
  };

  std::vector<std::pair<Module, SharedBytes>> modules;
  std::map<WarpRef, WarpDetail> warps;
  std::map<std::pair<DeviceId, GridId>, Parameters> parameters;
  std::shared_ptr<const HostState> host;
  std::vector<MemoryRegion> global_memory;
};

// A dump as pieces to be written one after another, so that a large one is never copied in memory.
using DumpPieces = std::vector<SharedBytes>;

DumpPieces write_dump(Inspect& target, const DumpSelection& selection);

// All of `dump`, with what is known of its process.
DumpPieces copy_dump(const DumpFile& dump, const HostState* host = nullptr);

}  // namespace warpsight
