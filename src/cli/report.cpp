#include <unistd.h>

#include "cli/source_maps.h"
#include "cli/support.h"
#include "report/json.h"
#include "report/text.h"

namespace warpsight::cli {
namespace {

Report make_report(const TargetOptions& options) {
  const Progress progress("Reading the GPU's state");
  OpenTarget target = open_target(options, options.is_exact);
  Disassembler disassembler;
  target.read_for_report(disassembler);
  if (options.looks != 1) target.look_again();
  const std::vector<std::string> notes = target.let_go();
  Report report = target.report();
  report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  return report;
}

}  // namespace

void report(const TargetOptions& options, const std::vector<std::string>& source_maps) {
  SourceFiles sources(source_mappings(source_maps));
  const auto show = [&](const Report& report) {
    print(options.is_json ? report_json(report)
                          : report_text(report, sources, {options.is_full, wants_colour(STDOUT_FILENO)}));
  };
  try {
    show(make_report(options));
  } catch (const EngineLink::Lost&) {
    if (const std::optional<Report> partial = report_on_host(pid_in(options.target).value_or(0))) show(*partial);
    throw;
  }
}

}  // namespace warpsight::cli
