#pragma once

#include "base/subprocess_pool.h"
#include "client/job/merger.h"

namespace warpsight::job {

// Adds the dumps and JSON reports at `paths`, which are files or folders. With `job`, those of other jobs are left out,
// and without it they must be of one. A file that cannot be read ends up in `ranks.unread`.
void read_saved(const std::vector<std::string>& paths, const std::optional<std::string>& job, Merger& ranks);

// What `report --json` has printed.
Report read_json_report(const std::string& path);

}  // namespace warpsight::job
