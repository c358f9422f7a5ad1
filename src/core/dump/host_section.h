#pragma once

#include <elf.h>

#include <functional>

#include "base/bytes.h"
#include "core/model/host_state.h"

// A snapshot's sections on the host. docs/snapshots.md gives the layout. A release passes over one that it does not
// know.
namespace warpsight {

constexpr std::uint32_t kHostSectionType = SHT_LOUSER + 0x5754;

// What the first section has no fields for, such as tensors. A snapshot need not have it.
constexpr std::uint32_t kHostDetailsSectionType = SHT_LOUSER + 0x5755;

// Only in a process that uses NCCL.
constexpr std::uint32_t kCollectivesSectionType = SHT_LOUSER + 0x5756;

struct HostSection {
  const char* name;
  std::uint32_t type;
  Bytes content;
};

std::vector<HostSection> encode_host_sections(const HostState& host);

// Null without the first section. Fails if one is damaged, or of a later version.
using FindSection = std::function<std::optional<ByteView>(std::uint32_t type)>;
std::optional<HostState> decode_host_sections(const FindSection& find, const std::string& name);

}  // namespace warpsight
