#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>

#include "base/numbers.h"
#include "client/doctor/test_program.h"
#include "client/reports/automatic_report.h"
#include "client/settings/table.h"
#include "engine/server/engine_process.h"
#include "remote/monitor/control_socket.h"
#include "ui/cli/commands.h"
#include "ui/cli/configuration.h"
#include "ui/cli/help.h"
#include "ui/cli/job.h"
#include "ui/cli/output_file.h"
#include "ui/cli/remote_options.h"
#include "ui/cli/served.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

constexpr int kCouldNot = 1;
constexpr int kWrongUsage = 2;

struct Arguments {
  AgentOptions agent;
  TargetOptions target;
  ConsoleOptions console;
  PsOptions ps;
  DoctorOptions doctor;
  JobOptions job;
  RemoteArguments remote;
  std::optional<std::string> log;
  std::vector<std::string> source_maps;
  std::string output;
  pid_t pid = 0;
  int status = 0;
  bool is_json = false;
  bool is_injecting = false;
  bool is_recovering = false;
};

CLI::App* add_agent_command(CLI::App& app, const char* name, const char* job, AgentOptions& options) {
  CLI::App* command = app.add_subcommand(name, job);
  for (const Setting& setting : all_settings()) {
    if (setting.from_flag == nullptr) continue;
    command->add_option(std::format("--{}", setting.name), options.flags[setting.name], setting.help)
        ->type_name(setting.placeholder);
  }
  command
      ->add_flag("--wait-for-debugger{all}", options.wait_for_debugger,
                 "Hold processes just before CUDA starts; =NAME or =rank=N chooses which")
      ->take_last();
  return command;
}

CLI::App* add_target_command(CLI::App& app, const char* name, const char* job, TargetOptions& options) {
  CLI::App* command = app.add_subcommand(name, job);
  command->add_option("TARGET", options.target, "A pid, or a dump file (plain, gzip or zstd)")
      ->required()
      ->type_name("");
  command
      ->add_option("--timeout", options.timeout,
                   "Give up on a live process after this long (10s; 5m where all threads are read)")
      ->type_name("DURATION");
  command->add_flag("--exact", options.is_exact, "Read the callers of every thread of a live GPU, not of a sample");
  command->add_flag("--json", options.is_json, "Print JSON");
  return command;
}

std::vector<std::string> program_of(const CLI::App& command) {
  std::vector<std::string> words = command.remaining();
  if (!words.empty() && words.front() == "--") {
    words.erase(words.begin());
  } else if (!words.empty() && words.front().starts_with('-')) {
    throw WrongUsage(command.get_name() + " has no option " + words.front());
  }
  return words;
}

void add_console_options(CLI::App& command, ConsoleOptions& options) {
  command.add_option("-ex,--ex", options.commands, "Run a command first; it can be given many times")
      ->type_name("COMMAND")
      ->allow_extra_args(false);
  command.add_option("-x,--command", options.command_files, "Run the commands in a file, before those of -ex")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_flag("-batch,--batch", options.is_batch, "Leave after those commands; the status is 1 if one failed");
  command.add_flag("--json", options.is_json, "Print one line of JSON for each answer");
  command.add_option("--source-map", options.source_maps, "Look for sources built in folder OLD in folder NEW")
      ->type_name("OLD=NEW")
      ->allow_extra_args(false);
}

void define_debugger_commands(CLI::App& app, Arguments& given) {
  CLI::App* command =
      app.add_subcommand("attach", "Debug a running process, a held one or a dump")->allow_non_standard_option_names();
  command->add_option("TARGET", given.target.target, "A pid, or a dump file (plain, gzip or zstd)")
      ->required()
      ->type_name("");
  command->add_option("--timeout", given.target.timeout, "Give up an attach that takes this long (10s)")
      ->type_name("DURATION");
  add_console_options(*command, given.console);
  command->callback([&given] { given.status = attach(given.target, given.console); });

  command = add_agent_command(app, "debug", "Start a program under the debugger", given.agent)
                ->allow_non_standard_option_names();
  command->usage("Usage: warpsight debug [OPTIONS] -- COMMAND...")->prefix_command();
  add_console_options(*command, given.console);
  command->callback([&given, command] { given.status = debug(given.agent, given.console, program_of(*command)); });

  command = app.add_subcommand("dap", "Serve an editor: the Debug Adapter Protocol on standard input and output");
  command->callback([&given] { dap(given.target, given.source_maps); });
}

void define_commands(CLI::App& app, Arguments& given) {
  CLI::App* command =
      add_agent_command(app, "run", "Run a program so that it and its children can be attached to", given.agent);
  command->usage("Usage: warpsight run [OPTIONS] -- COMMAND...")->prefix_command();
  command->callback([&given, command] { run(given.agent, program_of(*command)); });

  command =
      add_agent_command(app, "env", "Print the same settings as export lines, for a shell or job script", given.agent);
  command->add_flag("--json", given.is_json, "Print JSON");
  command->callback([&given] { env(given.agent, given.is_json); });

  command = app.add_subcommand("ps", "List the CUDA processes, each attachable or with the reason and the fix");
  command->add_flag("--all", given.ps.is_all, "List the processes that do not use CUDA too");
  command->add_flag("--watch", given.ps.is_watching, "Keep the list fresh, until Ctrl-C");
  command->add_flag("--json", given.ps.is_json, "Print JSON");
  command->callback([&given] { ps(given.ps); });

  command = app.add_subcommand("doctor", "Check this machine, and one process if it is given");
  command->add_option("PID", given.doctor.pid, "A process to check too")->type_name("");
  command->add_option("--bundle", given.doctor.bundle, "Save the checks, versions and logs for a bug report")
      ->type_name("FILE");
  command->add_flag("--json", given.doctor.is_json, "Print JSON");
  command->callback([&given] {
    given.doctor.log = given.log;
    doctor(given.doctor);
  });

  command = add_target_command(app, "report", "Show where every GPU thread is, and why it stopped", given.target);
  command->add_flag("--full", given.target.is_full, "Unfold template arguments, library frames and long lists");
  command->add_option("--source-map", given.source_maps, "Look for sources built in folder OLD in folder NEW")
      ->type_name("OLD=NEW")
      ->allow_extra_args(false);
  command->add_option("--html", given.target.html, "Also save it as a web page; - prints only that")->type_name("FILE");
  command->add_option("--looks", given.target.looks, "1, or 2 (the default) to tell progress from a hang")
      ->type_name("N")
      ->check(CLI::Range(1, 2));
  add_gpu_option(*command, given.target);
  command->add_flag("--last-fault", given.target.wants_last_fault,
                    "Read the snapshot that the process saved at its last fault");
  command->callback([&given] { report(given.target, given.source_maps); });

  command = add_target_command(app, "snapshot", "Save a small dump that cuda-gdb opens too; the program carries on",
                               given.target);
  command->add_option("-o,--output", given.output, "The file to write; a name that ends in .zst or .gz compresses it")
      ->required()
      ->type_name("FILE");
  command->add_flag("--full", given.target.is_full, "Keep the registers and memory of every warp, and global memory");
  command->callback([&given] { snapshot(given.target, given.output); });

  command =
      app.add_subcommand("release", "End the hold of a process: it resumes from a brkpt, and else gets its CUDA error");
  command->add_option("PID", given.pid, "The held process")->required()->type_name("");
  command->add_flag("--json", given.is_json, "Print JSON");
  command->callback([&given] { release(given.pid, given.is_json); });
}

// For the commands that have been defined so far.
void add_shared_options(CLI::App& app, Arguments& given) {
  for (CLI::App* command : app.get_subcommands({})) {
    if (command->get_option_no_throw("TARGET") != nullptr)
      command->add_flag("--inject", given.is_injecting, "Load the agent into a process that was started without it");
    command->add_option("--log", given.log, "Write a log: off, error, warning, info, debug or trace")
        ->type_name("LEVEL[:FILE]");
  }
}

int run_on_host(const CLI::App& command, const Arguments& given) {
  const std::string& name = command.get_name();
  const FarCommand far = far_command(command, given.remote,
                                     command.get_prefix_command() ? std::optional(program_of(command)) : std::nullopt);
  if (name == "report") return report_remotely(far, given.target, given.source_maps);
  if (name == "attach" || name == "debug") return debug_remotely(far, given.console);
  if (name == "snapshot") return fetch_remotely(far, given.output);
  if (!given.doctor.bundle) return run_remotely(far);
  refuse_to_replace_data(*given.doctor.bundle, {});
  return fetch_remotely(far, *given.doctor.bundle);
}

// Runs between parsing and the command.
void prepare(CLI::App& command, Arguments& given) {
  check_clients_rights(command);
  const bool is_far = given.remote.host && command.get_name() != "sync";
  if (is_far) command.callback([&] { given.status = run_on_host(command, given); });
  // The doctor reports bad settings and logs itself, and internal commands must not fail over them.
  if (command.get_name() == "doctor" || command.get_name() == "completion" || command.get_group().empty()) return;
  const Settings settings = load_settings();
  settings.export_variables();
  start_chosen_log(command.get_name(), is_far ? std::nullopt : given.log);
  const bool is_slow = given.target.is_exact || (given.target.is_full && command.get_name() == "snapshot");
  if (!given.target.timeout && !is_slow) given.target.timeout = settings.value("timeout");
  if (!given.target.looks) given.target.looks = parse_number<int>(settings.value("looks").value_or(""));
  const std::vector<std::string> saved_maps = settings.list("source-map");
  for (std::vector<std::string>* maps : {&given.source_maps, &given.console.source_maps})
    maps->insert(maps->end(), saved_maps.begin(), saved_maps.end());
  if (is_far) return;
  if (command.get_name() == "attach") go_to_rank(given.job, given.target, given.console, given.is_injecting);
  if (given.is_injecting) inject(given.target);
}

Audience audience() { return {wants_colour(STDERR_FILENO), monitor::announce}; }

// Not for users, and not listed.
void define_internal_commands(CLI::App& app, Arguments& given) {
  CLI::App* command = app.add_subcommand("engine")->group("");
  command->add_option("PID", given.pid)->required();
  command->add_flag("--recover", given.is_recovering);
  command->callback([&given] { run_engine(given.pid, given.is_recovering); });

  command = app.add_subcommand("fault-report")->group("");
  command->add_option("PID", given.pid)->required();
  command->callback([&given] { report_fault_for_agent(given.pid, audience()); });

  command = app.add_subcommand("hang-report")->group("");
  command->add_option("PID", given.pid)->required();
  command->callback([&given] { report_hang_for_agent(given.pid, audience()); });

  command = app.add_subcommand("check-report")->group("");
  command->add_option("PID", given.pid)->required();
  command->callback([&given] { report_finding_for_agent(given.pid, audience()); });

  command = app.add_subcommand("stall-report")->group("");
  command->add_option("PID", given.pid)->required();
  const CLI::Option* quiet = command->add_flag("--quiet");
  command->callback([&given, quiet] { save_stall_for_agent(given.pid, quiet->count() > 0); });

  app.add_subcommand("test-program")->group("")->callback(run_test_program);
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("A debugger for CUDA programs that are already running.", "warpsight");
  app.set_version_flag("--version", "warpsight " WARPSIGHT_VERSION);
  app.require_subcommand(0, 1);
  Arguments given;
  define_commands(app, given);
  define_debugger_commands(app, given);
  define_job_commands(app, given.job, given.target, given.source_maps);
  define_remote_commands(app, given.remote);
  add_shared_options(app, given);
  define_internal_commands(app, given);
  define_serving_commands(app, given.remote);
  add_host_options(app, given.remote);
  define_help(app);
  app.parse_complete_callback([&] {
    for (CLI::App* command : app.get_subcommands()) prepare(*command, given);
  });
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw WrongUsage("a command is needed");
    return given.status;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw WrongUsage(error.what());
  }
}

}  // namespace
}  // namespace warpsight::cli

int main(int argc, char** argv) {
  using namespace warpsight;
  using namespace warpsight::cli;
  try {
    take_traits();
    // A file size limit then gives an error, as a full disk does. Unlike SIG_IGN, a handler is not passed on by exec.
    std::signal(SIGXFSZ, [](int) {});
    return parse_and_run(argc, argv);
  } catch (const WrongUsage& error) {
    complain(std::string(error.what()) + "; see 'warpsight --help'");
    return kWrongUsage;
  } catch (const NotStarted& error) {
    complain(error.what());
    return error.status;
  } catch (const std::exception& error) {
    complain(error.what());
    return kCouldNot;
  }
}
