#pragma once

#include "client/job/job_report.h"

namespace warpsight::job {

// Adds to `odd`, or else to the notes, the nodes, ranks and files of which there is no report.
void name_absent_ranks(JobReport& report, Coverage coverage);

}  // namespace warpsight::job
