#pragma once

#include "report/report.h"
#include "report/source_files.h"

namespace warpsight {

struct TextStyle {
  bool is_full = false;  // No folding of template arguments, library frames or long lists.
  bool has_colour = false;
};

std::string report_text(const Report& report, SourceFiles& sources, TextStyle style);

// "illegal-address in scale_rows at rows.cu:9"
std::string fault_summary(const Fault& fault);

}  // namespace warpsight
