#pragma once

#include "core/analysis/findings.h"

namespace warpsight {

// For a kernel that torch.compile made, adds what it was made from. Inductor's generated file has no lines of the
// model, only the names of its values, which are those of its variables. So the line is found by name, and is an
// inference.
void add_compiled_from(LaunchSite& site);

}  // namespace warpsight
