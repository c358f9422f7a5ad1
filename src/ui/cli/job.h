#pragma once

#include <cstdint>

#include "ui/cli/commands.h"

namespace CLI {
class App;
}

namespace warpsight::cli {

struct JobOptions {
  std::vector<std::string> targets;
  std::optional<std::string> job;
  std::optional<std::string> slurm;
  std::vector<std::string> hosts;
  std::optional<std::string> host_file;
  std::optional<std::string> via;
  std::optional<std::string> program;
  std::optional<std::string> timeout;
  std::optional<std::string> html;
  std::optional<std::string> text_file;
  std::optional<std::uint32_t> rank;
  std::optional<pid_t> launcher;
  std::size_t parallel = 128;
  bool uses_ssh = false;
  bool only_lists = false;
  bool is_slurm_step = false;
};

// --gpu, for `report` too.
void add_gpu_option(CLI::App& command, TargetOptions& target);

// Defines `job report` and `job-node`, and adds the options for a rank to `attach`.
void define_job_commands(CLI::App& app, JobOptions& options, TargetOptions& target,
                         std::vector<std::string>& source_maps);

void job_report(const JobOptions& options, const TargetOptions& view, const std::vector<std::string>& source_maps);
void job_node(const JobOptions& options, const TargetOptions& view);

// For attach. It makes --rank the target if that is on this machine, and else replaces this process with a debugger on
// the rank's node.
void go_to_rank(const JobOptions& options, TargetOptions& target, const ConsoleOptions& console, bool is_injecting);

}  // namespace warpsight::cli
