#include <poll.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/automatic_report.h"
#include "host/agent_link.h"
#include "host/job_place.h"
#include "model/fault_kind.h"
#include "protocol/environment.h"
#include "report/text.h"

namespace warpsight::cli {
namespace {

// False if the agent has given the dump up, and said why, or if the program has been killed.
bool wait_for_dump(Disassembler& disassembler, int architecture) {
  while (!wait_until_ready(protocol::kReportLinkDescriptor, POLLIN, Clock::now() + std::chrono::milliseconds(10))) {
    disassembler.warm_up(architecture);
  }
  char go = 0;
  return read(protocol::kReportLinkDescriptor, &go, 1) == 1;
}

OpenTarget open_fault(const ProcessFacts& process, bool has_dump) {
  if (!has_dump) {
    OpenTarget held(std::to_string(process.pid), kDefaultTimeout, CallerDetail::kSampledIfMany);
    held.set_fault_time(process.faulted_at);
    return held;
  }
  auto dump =
      std::make_unique<DumpFile>(map_file(protocol::kReportDumpDescriptor, "the driver's dump"), "the driver's dump");
  dump->set_process(process);
  return {std::move(dump), CallerDetail::kExact};
}

void tell_agent(pid_t pid, const std::vector<Fault>& faults) {
  if (faults.empty()) return;
  const bool may_resume = std::ranges::all_of(faults, [](const Fault& fault) { return fault.kind == kBrkpt.name; });
  ask_agent(pid, protocol::Operation::kDescribeHold, may_resume ? 1 : 0, fault_summary(faults.front()));
}

void report_fault(pid_t pid, bool has_dump) {
  const std::chrono::duration<double> noticed = std::chrono::system_clock::now().time_since_epoch();
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  const int architecture = reply ? reply->status.gpus.front().architecture : 0;
  ProcessFacts process = facts_with_fault_pages(pid, reply);
  process.faulted_at = noticed.count();
  // We have the program's variables, even if it has been killed by now.
  if (!process.job) process.job = job_place_of(pid, ProcessEnvironment::at_start(getpid()));
  Disassembler disassembler;
  disassembler.warm_up(architecture);
  if (has_dump && !wait_for_dump(disassembler, architecture)) return;
  OpenTarget target = open_fault(process, has_dump);
  target.read_for_report(disassembler);
  Report report = target.report();
  if (!has_dump) tell_agent(pid, report.faults);
  publish_report(report);
  save_snapshot(report, process, Occasion::kFault, [&target] { return target.small_snapshot(); });
  for (const std::string& note : target.let_go()) complain(note);
  run_users_command(report);
}

}  // namespace

void fault_report(pid_t pid, bool has_dump) {
  begin_automatic_report(has_dump);
  start_inherited_log("fault-report");
  write_log(LogLevel::kInfo, "started for process {}", pid);
  attempt(std::format("process {} had a GPU fault, but there is no report", pid), [&] { report_fault(pid, has_dump); });
}

}  // namespace warpsight::cli
