#pragma once

#include "core/analysis/findings.h"
#include "core/render/page.h"

// Says whose memory an address is: a tensor's, or a block's.
namespace warpsight {

// The tensor, or else the block: "float32[8, 64], made at train.py:14".
std::string owner_text(const MemoryNote& note);

// "Output:      argument 2, " and that, with its values.
std::string scanned_text(std::string_view role, const MemoryNote& note);

// "16 bytes past the end of the 4.0 KiB block allocated at rows.cu:31"
std::string memory_text(const MemoryNote& note);

// A line for each tensor or block that the arguments point to. False if there is none.
bool draw_argument_memory(Page& page, std::span<const Argument> arguments, bool is_full);

}  // namespace warpsight
