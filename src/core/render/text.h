#pragma once

#include "core/render/page.h"
#include "core/render/source_files.h"
#include "core/report/report.h"

namespace warpsight {

struct TextStyle {
  bool is_full = false;  // No folding of template arguments, library frames or long lists.
  bool has_colour = false;
  bool has_room = false;  // For every fault, kernel and group, as on a web page.
};

Page report_page(const Report& report, SourceFiles& sources, TextStyle style);

std::string report_text(const Report& report, SourceFiles& sources, TextStyle style);

}  // namespace warpsight
