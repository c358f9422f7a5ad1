#pragma once

#include <string>

#include "os/symbolize/dwarf_units.h"

namespace warpsight::host_dwarf {

struct Place {
  std::string function;  // Mangled, where the compiler recorded that.
  std::string file;
  std::uint32_t line = 0;
};

// By address: the inline chain, innermost first.
using Chains = std::map<std::uint64_t, std::vector<Place>>;

// Fills in the chain of each address that has lines, in one pass. Fails at the first damage, keeping what it has found.
void find_lines(const Sections& sections, Chains& chains);

}  // namespace warpsight::host_dwarf
