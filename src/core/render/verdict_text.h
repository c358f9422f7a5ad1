#pragma once

#include "core/analysis/findings.h"
#include "core/render/page.h"

namespace warpsight {

// Who waits for whom, in a line each. The stacks follow with the kernel's groups.
void draw_verdict(Page& page, const Verdict& verdict, bool is_full);

}  // namespace warpsight
