#pragma once

#include "core/analysis/findings.h"
#include "core/render/page.h"
#include "core/render/source_files.h"

// Draws a fault that `--check` has found.
namespace warpsight {

// For one that is not a kernel's: "overrun of the block allocated at solver.cu:12".
std::string finding_summary(const Fault& fault, const Finding& finding);

void draw_finding(Page& page, const Fault& fault, const Finding& finding, SourceFiles& sources, bool is_full);

}  // namespace warpsight
