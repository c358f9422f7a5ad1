#pragma once

#include <span>

#include "base/bytes.h"

namespace warpsight {

struct SectionAddress {
  std::uint64_t section = 0;
  std::uint64_t address = 0;
};

// Puts code sections that are still at address 0 at their load addresses, with their symbols and debug information.
void place_sections(Bytes& image, std::span<const SectionAddress> places);

}  // namespace warpsight
