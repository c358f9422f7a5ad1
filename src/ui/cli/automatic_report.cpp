#include "ui/cli/automatic_report.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "agent/protocol/environment.h"
#include "base/child_process.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/text.h"
#include "core/render/text.h"
#include "core/report/json.h"
#include "remote/monitor/control_socket.h"

namespace warpsight::cli {
namespace {

constexpr std::chrono::seconds kCommandTimeout{10};

void run_command(const Report& report) {
  const std::string command = environment_variable(protocol::kOnFaultExecVariable);
  if (command.empty()) return;
  const Descriptor input = memory_file(bytes_in(report_json(report)));
  const pid_t child = start_child({"/bin/sh", {"sh", "-c", command}, {input.get(), STDERR_FILENO, STDERR_FILENO}});
  const std::optional<int> status = wait_for_child(child, Clock::now() + kCommandTimeout);
  if (!status) fail("it still runs after {} s, and the program waits no longer", kCommandTimeout.count());
  if (*status != 0)
    fail("it ended with {}", WIFEXITED(*status) ? std::format("status {}", WEXITSTATUS(*status)) : "a signal");
}

}  // namespace

void begin_automatic_report() {
  // The program may have been killed, and its standard error with it, but the snapshot is still wanted. Slurm signals
  // every process of a job that it ends.
  for (const int ignored : {SIGPIPE, SIGTERM, SIGHUP, SIGINT}) std::signal(ignored, SIG_IGN);
  close_descriptors_from(protocol::kReportLinkDescriptor + 1);
  fcntl(protocol::kReportLinkDescriptor, F_SETFD, FD_CLOEXEC);
}

void publish_report(const Report& report) {
  attempt("the monitor was not told", [&] { monitor::announce(report); });
  attempt("the report was not printed", [&] {
    SourceFiles sources;
    write_all(STDERR_FILENO,
              bytes_in("warpsight: " + report_text(report, sources, {false, wants_colour(STDERR_FILENO)})), "it");
  });
}

void save_snapshot(Report& report, const ProcessFacts& process, Occasion occasion, const DumpPieces& pieces) {
  attempt("no snapshot was saved (--snapshot-dir chooses the folder)", [&] {
    const SavedSnapshot saved = save_in_folder(snapshot_folder(), process, pieces, kSnapshotFolderCap, occasion);
    report.snapshot = saved.path;
    monitor::announce(report);
    complain("snapshot saved: " + *report.snapshot);
    for (const std::filesystem::path& old : saved.removed)
      complain(std::format("removed the old snapshot {}, to keep the folder under {}", old.filename().string(),
                           size_text(kSnapshotFolderCap)));
  });
}

void run_users_command(const Report& report) {
  attempt("the --on-fault-exec command failed", [&] { run_command(report); });
}

}  // namespace warpsight::cli
