#pragma once

#include <cudacoredump.h>
#include <elf.h>

#include <cstdint>
#include <set>
#include <string>

#include "base/bytes.h"
#include "core/model/gpu_state.h"

namespace warpsight {

constexpr std::uint8_t kCudaOsAbi = 0x33;
constexpr std::uint8_t kDumpAbiVersion = 7;
constexpr std::uint32_t kNewestCudaMajor = 13;

// A full H100 gives about a million sections, and a dump is at most a little over the size of device memory.
constexpr std::uint64_t kMostSections = 1U << 24;
constexpr std::uint64_t kLargestDump = std::uint64_t{512} << 30;

// Fails unless `start`, the first bytes of file `name`, can begin a dump that we read.
Elf64_Ehdr check_dump_header(ByteView start, const std::string& name);

// Where the file ends, by its header and its first section header. Fails past the limits.
std::uint64_t checked_dump_size(const Elf64_Ehdr& header, const Elf64_Shdr& first, const std::string& name);

// What a snapshot has beyond the driver's format. docs/snapshots.md gives the layout.
struct SnapshotFacts {
  static constexpr std::uint32_t kSectionType = SHT_LOUSER + 0x5753;
  static constexpr std::uint32_t kVersion = 1;

  ProcessFacts process;
  std::set<WarpRef> sampled_warps;

  Bytes encode() const;
  static SnapshotFacts decode(ByteView section, const std::string& name);
};

}  // namespace warpsight
