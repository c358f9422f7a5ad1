#include "base/log.h"
#include "client/reports/host_report.h"
#include "os/process/agent_link.h"
#include "ui/cli/automatic_report.h"

namespace warpsight::cli {
namespace {

void report_hang(pid_t pid) {
  std::optional<OpenTarget> target;
  try {
    target.emplace(std::to_string(pid), kDefaultTimeout, CallerDetail::kSampledIfMany);
  } catch (const EngineLink::Lost&) {
    const std::optional<Report> report = report_on_host(pid);
    if (!report) throw;
    publish_report(*report);
    return run_users_command(*report);
  }
  Disassembler disassembler;
  target->read_for_report(disassembler);
  std::optional<DumpPieces> pieces;
  attempt("no snapshot was taken", [&] { pieces = target->small_snapshot(); });
  target->look_again();
  const std::vector<std::string> notes = target->let_go();
  Report report = target->report();
  if (report.verdict) ask_agent(pid, protocol::Operation::kDescribeHang, 0, report.verdict->summary);
  publish_report(report);
  if (pieces) save_snapshot(report, facts_of(pid), Occasion::kHang, *pieces);
  for (const std::string& note : notes) complain(note);
  run_users_command(report);
}

}  // namespace

void hang_report(pid_t pid) {
  begin_automatic_report();
  start_inherited_log("hang-report");
  attempt(std::format("process {} hangs, but there is no report", pid), [pid] { report_hang(pid); });
}

}  // namespace warpsight::cli
