#include "client/reports/make_report.h"

namespace warpsight {

Report make_report(const std::string& target, const ReportOptions& options) {
  if (const std::optional<pid_t> pid = pid_in(target)) {
    if (std::optional<Report> report = look_before_attaching(*pid, options.gpu)) return std::move(*report);
  }
  OpenTarget open(target, options.timeout, options.detail);
  Disassembler disassembler;
  open.read_for_report(disassembler, options.quoting);
  if (options.looks_twice) open.look_again();
  const std::vector<std::string> notes = open.let_go();
  Report report = open.report();
  report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  return report;
}

}  // namespace warpsight
