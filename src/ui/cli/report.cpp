#include <unistd.h>

#include "client/job/saved.h"
#include "client/reports/make_report.h"
#include "client/reports/snapshot_folder.h"
#include "core/render/html.h"
#include "core/render/quoted_report.h"
#include "core/render/text.h"
#include "core/report/json.h"
#include "os/process/diagnosis.h"
#include "remote/link/remote_command.h"
#include "ui/cli/output_file.h"
#include "ui/cli/remote_commands.h"
#include "ui/cli/served.h"
#include "ui/cli/source_maps.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

std::string last_fault_of(const std::string& target) {
  const std::optional<pid_t> pid = pid_in(target);
  if (!pid) throw WrongUsage("--last-fault needs a pid");
  const pid_t process = require_process(*pid).pid;
  // Their names begin differently, and go on with the time.
  const auto time_of = [](const std::optional<std::filesystem::path>& path) {
    const std::string name = path.value_or("").filename();
    return name.substr(std::min(name.find_first_of("0123456789"), name.size()));
  };
  const auto path = std::ranges::max(
      {last_snapshot(process, Occasion::kFault), last_snapshot(process, Occasion::kFinding)}, {}, time_of);
  if (!path) fail("process {} has saved no snapshot of a fault", *pid);
  return *path;
}

Report read_report(const TargetOptions& options) {
  const GpuChoice gpu = options.gpu == "always"  ? GpuChoice::kAlways
                        : options.gpu == "never" ? GpuChoice::kNever
                                                 : GpuChoice::kIfStuck;
  const std::string target = options.wants_last_fault ? last_fault_of(options.target) : options.target;
  if (target.ends_with(".json")) {
    Report report = job::read_json_report(target);
    if (options.wants_last_fault) report.dump = target;
    return report;
  }
  const Quoting quoting = options.is_json || options.is_full ? Quoting::kAlways : Quoting::kIfNoSource;
  const Progress progress("Reading the GPU's state");
  return make_report(target,
                     {timeout_of(options, options.is_exact), detail_of(options), gpu, options.looks != 1, quoting});
}

// Shows a report in the form that was asked for. Making it early shows a bad path before the GPU is touched.
class Viewer {
 public:
  Viewer(const TargetOptions& options, const std::vector<std::string>& source_maps)
      : sources(source_mappings(source_maps)), options_(options) {
    if (!options.html || options.html == "-") return;
    refuse_to_replace_data(*options.html, {options.target});
    SnapshotFile::clean_up_on_signals();
    page_.emplace(*options.html);
  }

  void show(const Report& report) {
    if (has_trait(remote::trait::kRelayed)) return print(quoted_report(report, sources));
    if (options_.html == "-") return print(report_html(report, sources, options_.is_full));
    print(options_.is_json ? report_json(report)
                           : report_text(report, sources, {options_.is_full, wants_colour(STDOUT_FILENO)}));
    if (!page_) return;
    const std::string html = report_html(report, sources, options_.is_full);
    page_->write({{bytes_in(html)}});
    page_->publish();
    print_error(printable("Saved " + options_.html.value_or("") + ".") + "\n");
  }

  SourceFiles sources;

 private:
  const TargetOptions& options_;
  std::optional<SnapshotFile> page_;
};

}  // namespace

void report(const TargetOptions& options, const std::vector<std::string>& source_maps) {
  Viewer viewer(options, source_maps);
  try {
    viewer.show(read_report(options));
  } catch (const EngineLink::Lost&) {
    if (const std::optional<Report> partial = report_on_host(pid_in(options.target).value_or(0))) viewer.show(*partial);
    throw;
  }
}

int report_remotely(const FarCommand& command, const TargetOptions& options,
                    const std::vector<std::string>& source_maps) {
  Viewer viewer(options, source_maps);
  const Descriptor answer = memory_file({});
  int status = 0;
  {
    const Progress progress("Reading the GPU's state on " + command.host);
    status = remote::RemoteCommand(command.host, with_traits(command.request, true), {.output = answer.get()}).wait();
  }
  // One that failed may still have the host's stacks.
  if (const SharedBytes text = map_file(answer.get(), "the report"); !text.view.empty())
    viewer.show(read_quoted_report(as_text(text.view), viewer.sources));
  return exit_status_of(status);
}

}  // namespace warpsight::cli
