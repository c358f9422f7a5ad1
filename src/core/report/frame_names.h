#pragma once

#include <span>

#include "core/cubin/frame.h"

namespace warpsight {

// `text` cut to fit a line, unless `is_full`.
std::string shortened(std::string text, bool is_full);

std::string display_name(const std::optional<std::string>& full_name, bool is_full);

// The innermost frame that is not a library's, or else the innermost; null if there are none.
const Frame* own_frame(std::span<const Frame> frames);

// "rows.cu:9", or "+0x40" without line information.
std::string place_text(const Frame& frame, bool with_folder);

}  // namespace warpsight
