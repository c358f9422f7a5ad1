#pragma once

#include <cudadebugger.h>

namespace warpsight {

// A table whose every entry calls the one in `real`, and logs its arguments, result and time.
CUDBGAPI traced(CUDBGAPI real);

}  // namespace warpsight
