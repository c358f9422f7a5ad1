#include <unistd.h>

#include "base/failure.h"
#include "base/log.h"
#include "client/reports/host_report.h"
#include "core/model/fault_kind.h"
#include "core/render/text.h"
#include "os/process/agent_link.h"
#include "os/process/job_place.h"
#include "ui/cli/automatic_report.h"

namespace warpsight::cli {
namespace {

// Within the time for which the agent waits.
constexpr std::chrono::seconds kFaultTimeout{20};

void tell_agent(pid_t pid, const std::vector<Fault>& faults) {
  if (faults.empty()) return;
  const bool may_resume = std::ranges::all_of(faults, [](const Fault& fault) { return fault.kind == kBrkpt.name; });
  ask_agent(pid, protocol::Operation::kDescribeHold, may_resume ? 1 : 0, fault_summary(faults.front()));
}

Report explain(OpenTarget& target, const std::optional<DumpPieces>& snapshot, Disassembler& disassembler) {
  try {
    target.read_for_report(disassembler);
    target.require_gpu();
    return target.report();
  } catch (const std::runtime_error&) {
    if (!snapshot) throw;
  }
  Bytes whole;
  for (const SharedBytes& piece : *snapshot) append(whole, piece.view);
  DumpFile dump(SharedBytes::own(std::move(whole)), "the snapshot");
  ReportMaker maker(dump, CallerDetail::kExact);
  maker.explain_faults(disassembler);
  return maker.finish(dump.host().get());
}

Report report_from_gpu(const ProcessFacts& process, int architecture) {
  Disassembler disassembler;
  disassembler.warm_up(architecture);
  OpenTarget target(std::to_string(process.pid), kFaultTimeout, CallerDetail::kSampledIfMany);
  target.set_fault_time(process.faulted_at);
  // Taken first: it needs no disassembler, and a launcher may kill the program at any moment if another rank has
  // failed.
  std::optional<DumpPieces> pieces;
  attempt("no snapshot was taken", [&] { pieces = target.small_snapshot(); });
  write_log(LogLevel::kInfo, "snapshot {}", pieces ? "taken" : "not taken");
  Report report = explain(target, pieces, disassembler);
  if (report.faults.empty()) fail("the driver shows no faulted warp");
  tell_agent(process.pid, report.faults);
  publish_report(report);
  if (pieces) save_snapshot(report, process, Occasion::kFault, *pieces);
  attempt("the GPU was not let go", [&target] {
    for (const std::string& note : target.let_go()) complain(note);
  });
  return report;
}

void report_fault(pid_t pid) {
  const std::chrono::duration<double> noticed = std::chrono::system_clock::now().time_since_epoch();
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  const protocol::Status status = reply ? reply->status : protocol::Status{};
  ProcessFacts process = facts_with_fault_pages(pid, reply);
  process.faulted_at = noticed.count();
  // We have the program's variables, even if it has been killed by now.
  if (!process.job) process.job = job_place_of(pid, ProcessEnvironment::at_start(getpid()));
  Report report;
  try {
    report = report_from_gpu(process, status.gpus.front().architecture);
  } catch (const std::exception& error) {
    report = report_fault_from_agent(process, status, error.what());
    publish_report(report);
  }
  run_users_command(report);
}

}  // namespace

void fault_report(pid_t pid) {
  begin_automatic_report();
  start_inherited_log("fault-report");
  write_log(LogLevel::kInfo, "started for process {}", pid);
  attempt(std::format("process {} had a GPU fault, but there is no report", pid), [&] { report_fault(pid); });
}

}  // namespace warpsight::cli
