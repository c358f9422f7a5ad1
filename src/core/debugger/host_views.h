#pragma once

#include "core/debugger/debugger.h"
#include "core/debugger/table.h"

// The pages that come from the flight recorder. Each fails, saying why, if there is none.
namespace warpsight::host_views {

Table streams(Debugger& debugger);
Table allocations(Debugger& debugger);
Table graphs(Debugger& debugger);
Table launches(Debugger& debugger);

}  // namespace warpsight::host_views
