#pragma once

#include "core/render/source_files.h"
#include "core/report/report.h"

namespace warpsight {

// One file with the text report's contents, more source, and a map of each GPU.
std::string report_html(const Report& report, SourceFiles& sources, bool is_full);

}  // namespace warpsight
