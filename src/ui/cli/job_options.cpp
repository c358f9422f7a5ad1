#include <CLI/CLI.hpp>

#include "ui/cli/job.h"

namespace warpsight::cli {
namespace {

void add_ways_to_nodes(CLI::App& command, JobOptions& options) {
  command.add_option("--job", options.job, "The job's id, as 'warpsight ps' shows it")->type_name("ID");
  command.add_option("--hosts", options.hosts, "Nodes to ask, such as gpu[01-16]: paired monitors, or ssh://NAME")
      ->type_name("LIST")
      ->allow_extra_args(false);
  command.add_option("--hostfile", options.host_file, "The same from a file, such as mpirun's")->type_name("FILE");
  CLI::Option* via =
      command.add_option("--via", options.via, "Reach each host with this command: 'kubectl exec -i {host} --'")
          ->type_name("COMMAND");
  command.add_flag("--ssh", options.uses_ssh, "Reach every host by ssh")->excludes(via);
  command.add_option("--node-program", options.program, "Where warpsight is on the nodes, for Slurm and --via")
      ->type_name("PATH");
}

}  // namespace

void add_gpu_option(CLI::App& command, TargetOptions& target) {
  command.add_option("--gpu", target.gpu, "When to stop the GPU and read it: always, if-stuck (the default) or never")
      ->type_name("WHEN")
      ->check(CLI::IsMember({"always", "if-stuck", "never"}).description(""));
}

void define_job_commands(CLI::App& app, JobOptions& options, TargetOptions& target,
                         std::vector<std::string>& source_maps) {
  CLI::App* command = app.add_subcommand("job", "Work on all ranks of a job")
                          ->require_subcommand(1)
                          ->fallthrough(true)
                          ->add_subcommand("report", "One report for all ranks, which names the odd ones");
  command->add_option("SOURCE", options.targets, "A launcher's pid, or dumps, JSON reports and folders of them")
      ->type_name("");
  command->add_option("--slurm", options.slurm, "A running Slurm job, or one step of it")->type_name("ID");
  add_ways_to_nodes(*command, options);
  command->add_option("--parallel", options.parallel, "How many hosts are asked at once (128)")
      ->type_name("N")
      ->check(CLI::Range(1, 4096));
  command->add_option("--timeout", options.timeout, "Give up on a node after this long (30s)")->type_name("DURATION");
  command->add_option("--looks", target.looks, "1, or 2 (the default) to tell progress from a hang")
      ->type_name("N")
      ->check(CLI::Range(1, 2));
  add_gpu_option(*command, target);
  command->add_flag("--json", target.is_json, "Print JSON");
  command->add_option("--html", options.html, "Also save the report as a web page; - prints only that")
      ->type_name("FILE");
  command->add_option("--text-file", options.text_file)->group("");  // For the Python module.
  command->add_flag("--full", target.is_full, "Show every group, each with its whole report");
  command->add_option("--source-map", source_maps, "Look for sources built in folder OLD in folder NEW")
      ->type_name("OLD=NEW")
      ->allow_extra_args(false);
  command->callback([&] { job_report(options, target, source_maps); });

  command = app.get_subcommand("attach");
  command->add_option("--rank", options.rank, "Find this rank of a job, on whichever node it is")
      ->type_name("N")
      ->excludes(command->get_option("TARGET")->required(false));
  add_ways_to_nodes(*command, options);

  command = app.add_subcommand("job-node")->group("");
  command->add_option("--job", options.job);
  command->add_option("--launcher", options.launcher);
  command->add_option("--timeout", options.timeout);
  command->add_option("--looks", target.looks)->check(CLI::Range(1, 2));
  add_gpu_option(*command, target);
  command->add_flag("--list", options.only_lists);
  command->add_flag("--slurm-step", options.is_slurm_step);
  command->callback([&] { job_node(options, target); });
}

}  // namespace warpsight::cli
