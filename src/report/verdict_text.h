#pragma once

#include "engine/findings.h"
#include "report/page.h"

namespace warpsight {

// Who waits for whom, in a line each. The stacks follow with the kernel's groups.
void draw_verdict(Page& page, const Verdict& verdict, bool is_full);

}  // namespace warpsight
