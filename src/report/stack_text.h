#pragma once

#include <span>

#include "report/page.h"
#include "report/source_files.h"

namespace warpsight {

// `text` cut to fit a line, unless `is_full`.
std::string shortened(std::string text, bool is_full);

std::string display_name(const std::optional<std::string>& full_name, bool is_full);

// The innermost frame that is not a library's, or else the innermost; null if there are none.
const Frame* own_frame(std::span<const Frame> frames);

// "rows.cu:9", or "+0x40" without line information.
std::string place_text(const Frame& frame, bool with_folder);

// Draws a stack, with the user's own frame marked and its source quoted.
void draw_stack(Page& page, std::span<const Frame> frames, SourceFiles& sources, bool is_full);

}  // namespace warpsight
