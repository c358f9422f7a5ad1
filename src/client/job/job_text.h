#pragma once

#include "client/job/job_report.h"
#include "core/render/text.h"

namespace warpsight::job {

// The odd ranks, and what the report covers.
Page opening_page(const JobReport& report, TextStyle style);
// What could not be read, and the notes.
Page closing_page(const JobReport& report, TextStyle style);

// "Ranks 0-2 on node1: 3 ranks, shown by rank 0, process 812"
std::string group_heading(const RankGroup& group);

std::string job_report_text(const JobReport& report, SourceFiles& sources, TextStyle style);
std::string job_report_html(const JobReport& report, SourceFiles& sources, bool is_full);

}  // namespace warpsight::job
