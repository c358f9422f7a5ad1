#pragma once

#include <elf.h>

#include "base/bytes.h"
#include "core/model/host_state.h"

// A snapshot's sections on the host. docs/snapshots.md gives the layout. A release passes over one that it does not
// know.
namespace warpsight {

constexpr std::uint32_t kHostSectionType = SHT_LOUSER + 0x5754;

// What the first section has no fields for, such as tensors. A snapshot need not have it.
constexpr std::uint32_t kHostDetailsSectionType = SHT_LOUSER + 0x5755;

Bytes encode_host(const HostState& host);
Bytes encode_host_details(const HostState& host);

// Both fail if the section is damaged, or of a later version.
HostState decode_host_section(ByteView section, const std::string& name);
void decode_host_details(ByteView section, const std::string& name, HostState& host);

}  // namespace warpsight
