#include "client/reports/automatic_report.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "agent/protocol/environment.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "base/terminal.h"
#include "base/text.h"
#include "client/reports/host_report.h"
#include "client/reports/snapshot_folder.h"
#include "client/target/open_target.h"
#include "core/render/fault_text.h"
#include "core/render/text.h"
#include "core/report/json.h"
#include "os/process/agent_link.h"
#include "os/process/job_place.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds kCommandTimeout{10};

// Within the time for which the agent waits.
constexpr std::chrono::seconds kFaultTimeout{20};

template <typename Step>
void attempt(std::string_view failure, Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    complain(std::format("{}: {}", failure, error.what()));
  }
}

void run_command(const Report& report) {
  const std::string command = environment_variable(protocol::kOnFaultExecVariable);
  if (command.empty()) return;
  const Descriptor input = memory_file(bytes_in(report_json(report)));
  Subprocess child({"/bin/sh", {"sh", "-c", command}, {input.get(), STDERR_FILENO, STDERR_FILENO}});
  const std::optional<ExitStatus> status = child.wait_until(Clock::now() + kCommandTimeout);
  if (!status) fail("it still runs after {} s, and the program waits no longer", kCommandTimeout.count());
  if (!status->is_success()) fail("it {}", status->text());
}

void begin_automatic_report() {
  // The program may have been killed, and its standard error with it, but the snapshot is still wanted. Slurm signals
  // every process of a job that it ends.
  for (const int ignored : {SIGPIPE, SIGTERM, SIGHUP, SIGINT}) std::signal(ignored, SIG_IGN);
  close_descriptors_from(protocol::kReportLinkDescriptor + 1);
  fcntl(protocol::kReportLinkDescriptor, F_SETFD, FD_CLOEXEC);
}

void publish_report(const Audience& audience, const Report& report) {
  attempt("the monitor was not told", [&] { audience.announce(report); });
  attempt("the report was not printed", [&] {
    SourceFiles sources;
    write_all(STDERR_FILENO, bytes_in("warpsight: " + report_text(report, sources, {false, audience.has_colour})),
              "it");
  });
}

// The report gets the snapshot's name.
void save_snapshot(const Audience& audience, Report& report, const ProcessFacts& process, Occasion occasion,
                   const DumpPieces& pieces) {
  attempt("no snapshot was saved (--snapshot-dir chooses the folder)", [&] {
    const SavedSnapshot saved = save_in_folder(snapshot_folder(), process, pieces, kSnapshotFolderCap, occasion);
    report.snapshot = saved.path;
    audience.announce(report);
    complain("snapshot saved: " + *report.snapshot);
    for (const std::filesystem::path& old : saved.removed)
      complain(std::format("removed the old snapshot {}, to keep the folder under {}", old.filename().string(),
                           size_text(kSnapshotFolderCap)));
  });
}

void run_users_command(const Report& report) {
  attempt("the --on-fault-exec command failed", [&] { run_command(report); });
}

void tell_agent(pid_t pid, const std::vector<Fault>& faults) {
  if (faults.empty()) return;
  const bool may_resume =
      std::ranges::all_of(faults, [](const Fault& fault) { return fault.kind == FaultKind::kBreakpoint; });
  ask_agent(pid, protocol::Operation::kDescribeHold, may_resume ? 1 : 0, fault_summary(faults.front()));
}

Report explain(OpenTarget& target, const std::optional<DumpPieces>& snapshot, Disassembler& disassembler) {
  // The user's command gets the JSON, which always has the machine code.
  const Quoting quoting =
      environment_variable(protocol::kOnFaultExecVariable).empty() ? Quoting::kIfNoSource : Quoting::kAlways;
  try {
    target.read_for_report(disassembler, quoting);
    target.require_gpu();
    return target.report();
  } catch (const std::runtime_error&) {
    if (!snapshot) throw;
  }
  Bytes whole;
  for (const SharedBytes& piece : *snapshot) append(whole, piece.view);
  DumpFile dump(SharedBytes::own(std::move(whole)), "the snapshot");
  ReportMaker maker(dump, CallerDetail::kExact);
  maker.explain_faults(disassembler, quoting);
  return maker.finish(dump.host().get());
}

Report report_from_gpu(const Audience& audience, const ProcessFacts& process, int architecture) {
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
  publish_report(audience, report);
  if (pieces) save_snapshot(audience, report, process, Occasion::kFault, *pieces);
  attempt("the GPU was not let go", [&target] {
    for (const std::string& note : target.let_go()) complain(note);
  });
  return report;
}

void report_fault(pid_t pid, const Audience& audience) {
  const std::chrono::duration<double> noticed = std::chrono::system_clock::now().time_since_epoch();
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  const protocol::Status status = reply ? reply->status : protocol::Status{};
  ProcessFacts process = facts_with_fault_pages(pid, reply);
  process.faulted_at = noticed.count();
  // We have the program's variables, even if it has been killed by now.
  if (!process.job) process.job = job_place_of(pid, {ProcessEnvironment::at_start(getpid())});
  Report report;
  try {
    report = report_from_gpu(audience, process, status.gpus.front().architecture);
  } catch (const std::exception& error) {
    report = report_fault_from_agent(process, status, error.what());
    publish_report(audience, report);
  }
  run_users_command(report);
}

// Nobody is there to try again, and the host's stacks and collectives alone can explain a job.
template <typename Read>
Report read_gpu_or_host(pid_t pid, Read read_gpu) {
  try {
    return read_gpu();
  } catch (const EngineLink::Lost&) {
    if (std::optional<Report> report = report_on_host(pid)) return std::move(*report);
    throw;
  } catch (const Failure& failure) {
    if (std::optional<Report> report = report_on_host(pid, failure.what())) return std::move(*report);
    throw;
  }
}

void report_hang(pid_t pid, const Audience& audience) {
  std::optional<DumpPieces> pieces;
  std::vector<std::string> notes;
  Report report = read_gpu_or_host(pid, [&] {
    OpenTarget target(std::to_string(pid), kDefaultTimeout, CallerDetail::kSampledIfMany);
    Disassembler disassembler;
    target.read_for_report(disassembler);
    attempt("no snapshot was taken", [&] { pieces = target.small_snapshot(); });
    target.look_again();
    notes = target.let_go();
    return target.report();
  });
  if (report.verdict) ask_agent(pid, protocol::Operation::kDescribeHang, 0, report.verdict->summary);
  publish_report(audience, report);
  if (pieces) save_snapshot(audience, report, facts_of(pid), Occasion::kHang, *pieces);
  for (const std::string& note : notes) complain(note);
  run_users_command(report);
}

// The file and what it shows; null if the work has begun to move.
std::optional<std::pair<std::filesystem::path, std::string>> save_stall(pid_t pid) {
  std::optional<Report> report = look_before_attaching(pid, GpuChoice::kIfStuck);
  std::optional<DumpPieces> pieces;
  if (!report) {
    report = read_gpu_or_host(pid, [&] {
      OpenTarget target(std::to_string(pid), kDefaultTimeout, CallerDetail::kSampledIfMany);
      pieces = target.small_snapshot();
      target.look_again();
      target.let_go();
      return target.report();
    });
  }
  if (!report->verdict || report->verdict->kind == VerdictKind::kProgressing) return std::nullopt;
  const std::string json = pieces ? "" : report_json(*report);
  const SavedSnapshot saved =
      save_in_folder(snapshot_folder(), facts_of(pid), pieces.value_or(DumpPieces{{bytes_in(json)}}),
                     kSnapshotFolderCap, pieces ? Occasion::kStall : Occasion::kStallOfHost);
  return std::pair(saved.path, report->verdict->summary);
}

void report_finding(pid_t pid, const Audience& audience) {
  Report report = report_of_finding(facts_of(pid), decode_host(capture_host(pid)));
  ask_agent(pid, protocol::Operation::kDescribeHang, 0, fault_summary(report.faults.front()));
  publish_report(audience, report);
  const std::string json = report_json(report);
  save_snapshot(audience, report, facts_of(pid), Occasion::kFinding, {{bytes_in(json)}});
  run_users_command(report);
}

}  // namespace

void report_finding_for_agent(pid_t pid, const Audience& audience) {
  begin_automatic_report();
  start_inherited_log("check-report");
  attempt(std::format("a check of process {} has a finding, but there is no report", pid),
          [&] { report_finding(pid, audience); });
}

void save_stall_for_agent(pid_t pid, bool is_quiet) try {
  begin_automatic_report();
  start_inherited_log("stall-report");
  const auto saved = save_stall(pid);
  if (saved && !is_quiet)
    complain(std::format("process {} has finished no GPU work for minutes, and carries on. {} Saved: {}", pid,
                         saved->second, saved->first.string()));
} catch (const std::exception& error) {
  if (!is_quiet) complain(std::format("process {} may hang, but its state was not saved: {}", pid, error.what()));
}

void report_fault_for_agent(pid_t pid, const Audience& audience) {
  begin_automatic_report();
  start_inherited_log("fault-report");
  write_log(LogLevel::kInfo, "started for process {}", pid);
  attempt(std::format("process {} had a GPU fault, but there is no report", pid), [&] { report_fault(pid, audience); });
}

void report_hang_for_agent(pid_t pid, const Audience& audience) {
  begin_automatic_report();
  start_inherited_log("hang-report");
  attempt(std::format("process {} hangs, but there is no report", pid), [&] { report_hang(pid, audience); });
}

}  // namespace warpsight
