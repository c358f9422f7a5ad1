#pragma once

#include "os/symbolize/host_object.h"

namespace warpsight {

// Fills in the chain of each address that the file's DWARF covers, reading only the units that hold one.
void find_inline_chains(Elf* elf, InlineChains& chains);

}  // namespace warpsight
