#pragma once

#include <sys/types.h>

#include <cstdint>

namespace warpsight {

// What the process was held for, and so how it goes on.
enum class Released : std::uint8_t { kFromHang, kFromStartGate, kFromBreakpoint, kToItsError };

// Ends the hold of a process. Fails if it has none.
Released release_process(pid_t pid);

}  // namespace warpsight
