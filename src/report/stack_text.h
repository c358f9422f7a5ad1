#pragma once

#include <span>

#include "report/frame_names.h"
#include "report/page.h"
#include "report/source_files.h"

namespace warpsight {

// Draws a stack, with the user's own frame marked and its source quoted.
void draw_stack(Page& page, std::span<const Frame> frames, SourceFiles& sources, bool is_full);

}  // namespace warpsight
