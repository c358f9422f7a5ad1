#pragma once

#include <span>

#include "core/render/page.h"
#include "core/render/source_files.h"
#include "core/report/frame_names.h"

namespace warpsight {

// "(1,0,0)"
std::string triple(Dim3 value);

// Draws a stack, with the user's own frame marked and its source quoted.
void draw_stack(Page& page, std::span<const Frame> frames, SourceFiles& sources, bool is_full);

}  // namespace warpsight
