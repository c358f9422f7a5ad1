#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "cli/support.h"
#include "host/agent_link.h"
#include "model/fault_kind.h"
#include "protocol/environment.h"
#include "report/json.h"
#include "report/text.h"
#include "session/snapshot_folder.h"

namespace warpsight::cli {
namespace {

// The program waits for all of this, so each step is bounded, and none that fails stops the next.
constexpr std::chrono::seconds kCommandPatience{10};

template <typename Step>
void attempt(std::string_view failure, Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    complain(std::format("{}: {}", failure, error.what()));
  }
}

// False if the agent has given the dump up, and said why, or if the program has been killed.
bool wait_for_dump(Disassembler& disassembler, int architecture) {
  while (!wait_until_ready(protocol::kReportLinkDescriptor, POLLIN, Clock::now() + std::chrono::milliseconds(10))) {
    disassembler.warm_up(architecture);
  }
  char go = 0;
  return read(protocol::kReportLinkDescriptor, &go, 1) == 1;
}

OpenTarget open_fault(const ProcessFacts& process, bool has_dump) {
  if (!has_dump) return {std::to_string(process.pid), kDefaultTimeout, CallerDetail::kSampledIfMany};
  auto dump =
      std::make_unique<DumpFile>(map_file(protocol::kReportDumpDescriptor, "the driver's dump"), "the driver's dump");
  dump->set_process(process);
  return {std::move(dump), CallerDetail::kExact};
}

void tell_agent(pid_t pid, const std::vector<Fault>& faults) {
  if (faults.empty()) return;
  const bool may_resume =
      std::ranges::all_of(faults, [](const Fault& fault) { return fault.kind == kBreakpoint.name; });
  ask_agent(pid, protocol::Operation::kDescribeHold, may_resume ? 1 : 0, fault_summary(faults.front()));
}

void run_users_command(const Report& report) {
  const std::string command = environment_variable(protocol::kOnFaultExecVariable);
  if (command.empty()) return;
  const Descriptor input = memory_file(bytes_in(report_json(report)));
  const pid_t child = start_child({"/bin/sh", {"sh", "-c", command}, {input.get(), STDERR_FILENO, STDERR_FILENO}});
  const std::optional<int> status = wait_for_child(child, Clock::now() + kCommandPatience);
  if (!status) fail("it still runs after {} s, and the program waits no longer", kCommandPatience.count());
  if (*status != 0)
    fail("it ended with {}", WIFEXITED(*status) ? std::format("status {}", WEXITSTATUS(*status)) : "a signal");
}

void report_fault(pid_t pid, bool has_dump) {
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  const int architecture = reply ? reply->status.gpus.front().architecture : 0;
  const ProcessFacts process = facts_with_fault_pages(pid, reply);
  Disassembler disassembler;
  disassembler.warm_up(architecture);
  if (has_dump && !wait_for_dump(disassembler, architecture)) return;
  OpenTarget target = open_fault(process, has_dump);
  target.read_for_report(disassembler);
  Report report = target.report();
  if (!has_dump) tell_agent(pid, report.faults);
  attempt("the report was not printed", [&] {
    SourceFiles sources;
    write_all(STDERR_FILENO,
              bytes_in("warpsight: " + report_text(report, sources, {false, wants_colour(STDERR_FILENO)})), "it");
  });
  attempt("no snapshot was saved (--snapshot-dir chooses the folder)", [&] {
    report.snapshot = save_in_folder(snapshot_folder(), process, target.small_snapshot());
    complain("snapshot saved: " + *report.snapshot);
  });
  for (const std::string& note : target.let_go()) complain(note);
  attempt("the --on-fault-exec command failed", [&] { run_users_command(report); });
}

}  // namespace

void fault_report(pid_t pid, bool has_dump) {
  // The program may have been killed, and its standard error with it, but the snapshot is still wanted.
  for (const int ignored : {SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_IGN);
  const int last_ours = has_dump ? protocol::kReportDumpDescriptor : protocol::kReportLinkDescriptor;
  close_descriptors_from(last_ours + 1);
  for (int ours = protocol::kReportLinkDescriptor; ours <= last_ours; ours++) fcntl(ours, F_SETFD, FD_CLOEXEC);
  start_inherited_log("fault-report");
  write_log(LogLevel::kInfo, "started for process {}", pid);
  attempt(std::format("process {} had a GPU fault, but there is no report", pid), [&] { report_fault(pid, has_dump); });
}

}  // namespace warpsight::cli
