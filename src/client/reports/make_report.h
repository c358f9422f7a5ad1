#pragma once

#include "client/reports/host_report.h"
#include "client/target/open_target.h"

namespace warpsight {

struct ReportOptions {
  std::chrono::milliseconds timeout = kDefaultTimeout;
  CallerDetail detail = CallerDetail::kSampledIfMany;
  GpuChoice gpu = GpuChoice::kIfStuck;
  bool looks_twice = true;
  Quoting quoting = Quoting::kAlways;
};

// Of a pid or a dump. It throws EngineLink::Lost if a live GPU cannot be read, and `report_on_host` may then still
// work.
Report make_report(const std::string& target, const ReportOptions& options);

}  // namespace warpsight
