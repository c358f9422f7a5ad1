#pragma once

#include <elf.h>

#include "base/bytes.h"
#include "core/model/host_state.h"

// A snapshot's section on the host. docs/snapshots.md gives the layout. Releases that do not know it pass it over.
namespace warpsight {

constexpr std::uint32_t kHostSectionType = SHT_LOUSER + 0x5754;

Bytes encode_host(const HostState& host);

// Fails if it is damaged, or of a later version.
HostState decode_host_section(ByteView section, const std::string& name);

}  // namespace warpsight
