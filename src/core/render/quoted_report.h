#pragma once

#include "core/render/source_files.h"
#include "core/report/report.h"

namespace warpsight {

// A report for another machine to draw, with the lines that this one would quote, for files that the other lacks.
std::string quoted_report(const Report& report, SourceFiles& sources);

// The lines are offered to `sources`.
Report read_quoted_report(std::string_view text, SourceFiles& sources);

}  // namespace warpsight
