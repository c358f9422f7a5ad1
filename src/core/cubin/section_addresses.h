#pragma once

#include "base/bytes.h"

namespace warpsight {

// After a lazy load, the driver's image has addresses only on the code sections of that load, though all symbols and
// debug information stay relocated. This gives the earlier sections theirs back.
void restore_section_addresses(Bytes& image);

}  // namespace warpsight
