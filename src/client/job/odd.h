#pragma once

#include "client/job/job_report.h"

namespace warpsight::job {

// Fills in `odd` and `summary`. The groups come largest first.
void find_odd_ranks(JobReport& report, Coverage coverage);

}  // namespace warpsight::job
