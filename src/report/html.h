#pragma once

#include "report/report.h"
#include "report/source_files.h"

namespace warpsight {

// One file with the text report's contents, more source, and a map of each GPU.
std::string report_html(const Report& report, SourceFiles& sources, bool is_full);

}  // namespace warpsight
