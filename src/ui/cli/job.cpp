#include "ui/cli/job.h"

#include <unistd.h>

#include <fstream>
#include "base/failure.h"
#include "base/places.h"
#include "client/job/host_list.h"
#include "client/job/job_text.h"
#include "client/job/sources.h"
#include "os/process/job_place.h"
#include "remote/link/dialogue.h"
#include "ui/cli/output_file.h"
#include "ui/cli/served.h"
#include "ui/cli/source_maps.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

job::NodeRequest node_request(const JobOptions& options, const TargetOptions& view) {
  constexpr std::chrono::seconds kNodeTimeout{30};
  job::NodeRequest request{job::RankChoice{options.job, options.launcher},
                           options.timeout ? duration_option("--timeout", *options.timeout) : kNodeTimeout,
                           view.looks.value_or(2),
                           view.gpu,
                           options.only_lists,
                           options.is_slurm_step};
  if (options.job == "") throw WrongUsage("--job: the id is empty");
  if (options.job) request.choice.job = plain_job_id(*options.job);
  return request;
}

std::vector<std::string> chosen_hosts(const JobOptions& options) {
  std::string list;
  for (const std::string& some : options.hosts) list += some + "\n";
  if (options.host_file) {
    for (const std::string& host : job::hosts_in_file(*options.host_file)) list += host + "\n";
  }
  try {
    std::vector<std::string> hosts = list.empty() ? std::vector<std::string>() : job::expand_hosts(list);
    for (std::string& host : hosts) {
      if (options.uses_ssh && !host.starts_with("ssh://")) host.insert(0, "ssh://");
    }
    return hosts;
  } catch (const Failure& failure) {
    throw WrongUsage(std::format("--hosts: {}", failure.what()));
  }
}

job::Sources chosen_sources(const JobOptions& options, const TargetOptions& view) {
  const job::Routes routes{chosen_hosts(options), options.via,
                           options.program.value_or(options.via ? "warpsight" : own_executable())};
  job::Sources sources{options.slurm, routes, node_request(options, view), {}, options.parallel};
  if (options.via && routes.hosts.empty() == (options.via->find("{host}") != std::string::npos))
    throw WrongUsage("--via: {host} and a list from --hosts or --hostfile go together");
  if (options.uses_ssh && routes.hosts.empty()) throw WrongUsage("--ssh needs --hosts or --hostfile");
  int ways = (sources.slurm_job ? 1 : 0) + (sources.has_routes() ? 1 : 0);
  for (const std::string& target : options.targets) {
    if (const std::optional<pid_t> pid = pid_in(target)) {
      sources.request.choice.launcher = pid;
      ways++;
    } else {
      sources.saved.push_back(target);
    }
  }
  if (ways > 1) throw WrongUsage("give only one of --slurm, a launcher's pid, and hosts");
  return sources;
}

Command attach_arguments(pid_t pid, const TargetOptions& target, const ConsoleOptions& console) {
  Command words{"attach", std::to_string(pid)};
  for (const auto& script : first_commands(console)) {
    for (const std::string& command : script) words.insert(words.end(), {"--ex", command});
  }
  for (const std::string& mapping : console.source_maps) words.push_back("--source-map=" + mapping);
  if (target.timeout) words.push_back("--timeout=" + *target.timeout);
  if (console.is_batch) words.emplace_back("--batch");
  if (console.is_json) words.emplace_back("--json");
  return words;
}

}  // namespace

void job_report(const JobOptions& options, const TargetOptions& view, const std::vector<std::string>& source_maps) {
  SourceFiles files(source_mappings(source_maps));
  const job::Sources sources = chosen_sources(options, view);
  std::optional<SnapshotFile> page;
  SnapshotFile::clean_up_on_signals();
  if (options.html && options.html != "-") {
    refuse_to_replace_data(*options.html, sources.saved);
    page.emplace(*options.html);
  }
  const job::JobReport report = [&sources] {
    const Progress progress("Reading the job's ranks");
    return job::gather_job_report(sources);
  }();
  if (options.text_file)
    std::ofstream(*options.text_file) << job::job_report_text(report, files, {view.is_full, false});
  if (options.html == "-") return print(job::job_report_html(report, files, view.is_full));
  print(view.is_json ? job::job_report_json(report)
                     : job::job_report_text(report, files, {view.is_full, wants_colour(STDOUT_FILENO)}));
  if (!page) return;
  const std::string markup = job::job_report_html(report, files, view.is_full);
  page->write({SharedBytes::own({markup.begin(), markup.end()})});
  page->publish();
}

void job_node(const JobOptions& options, const TargetOptions& view) {
  job::answer_as_node(node_request(options, view));
}

void go_to_rank(const JobOptions& options, TargetOptions& target, const ConsoleOptions& console, bool is_injecting) {
  const job::Sources sources = chosen_sources(options, {});
  if (!options.rank) {
    if (options.job || sources.has_routes()) throw WrongUsage("--job, --hosts and --via need --rank");
    if (target.target.empty()) throw WrongUsage("attach needs a TARGET, or --rank");
    return;
  }
  if (options.via && sources.routes.hosts.empty()) throw WrongUsage("--via: attach needs a {host} in it");
  const job::RankPlace place = [&] {
    const Progress progress("Looking for the rank");
    return job::find_rank(sources, *options.rank, isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0);
  }();
  target.target = std::to_string(place.pid);
  if (!place.command_there) return;
  if (has_trait(remote::trait::kServed))
    fail("rank {} is on another node, and a served command cannot go on to it; give --host that node", *options.rank);
  Command arguments = attach_arguments(place.pid, target, console);
  if (is_injecting) arguments.emplace_back("--inject");
  replace_process(place.command_there(arguments));
}

}  // namespace warpsight::cli
