#pragma once

#include "core/analysis/findings.h"
#include "core/render/page.h"
#include "core/render/source_files.h"

namespace warpsight {

// "illegal-address in scale_rows at rows.cu:9", or for a kernel without lines "assert in gather, called from
// train.py:16".
std::string fault_summary(const Fault& fault);

// The same, but a library's kernel gives way to the user's own words: "assert in self.wte(ids), called from
// train.py:16".
std::string fault_headline(const Fault& fault, SourceFiles& sources);

// One that the user did not write, and cannot rebuild.
bool is_library_kernel(const std::optional<std::string>& name, std::span<const Frame> frames,
                       const std::optional<Origin>& launch);

void draw_fault(Page& page, const Fault& fault, SourceFiles& sources, bool is_full);

}  // namespace warpsight
