#include "ui/cli/remote_options.h"

#include "base/failure.h"
#include "ui/cli/served.h"

namespace warpsight::cli {
namespace {

constexpr std::array<std::string_view, 13> kClientsOwnOptions{
    "--host",       "--cwd",  "--sync", "--to",      "--include", "--exclude", "--also", "--no-default-excludes",
    "--source-map", "--html", "--ex",   "--command", "--help"};

// Any other could write a file, read one, or change a program.
constexpr std::array<std::string_view, 13> kReadingOptions{"--gpu",   "--json",     "--all",     "--watch", "--full",
                                                           "--exact", "--looks",    "--timeout", "TARGET",  "PID",
                                                           "--job",   "--launcher", "--list"};

CLI::Option* add_host_option(CLI::App& command, RemoteArguments& given) {
  return command.add_option("--host", given.host, "On another machine: a paired monitor's name, or ssh://NAME")
      ->type_name("NAME");
}

std::vector<CLI::Option*> add_sync_options(CLI::App& command, SyncOptions& options) {
  const auto add_list = [&command](const char* name, std::vector<std::string>& list, const char* job,
                                   const char* type) {
    return command.add_option(name, list, job)->type_name(type)->allow_extra_args(false);
  };
  return {
      command.add_option("--to", options.destination, "Where the copy goes (warpsight-sync/NAME in the home folder)")
          ->type_name("DIR"),
      add_list("--include", options.includes, "Copy only what matches this, or another --include", "PATTERN"),
      add_list("--exclude", options.excludes, "Leave out what matches this", "PATTERN"),
      add_list("--also", options.extra_folders, "Put another folder into the copy, under its own name or NAME",
               "DIR[=NAME]"),
      command.add_flag("--no-default-excludes", options.has_no_default_excludes,
                       "Copy version control's and editors' files too")};
}

void define_pair(CLI::App& app, PairOptions& options) {
  CLI::App* command = app.add_subcommand("pair", "On the target, make a one-use code; on the client, enter it");
  CLI::Option* address =
      command->add_option("ADDRESS", options.address, "On the client: the monitor, as NAME or NAME:PORT")
          ->type_name("");
  command->add_option("CODE", options.code, "The code; it is read from standard input if it is left out")
      ->type_name("");
  CLI::Option* name = command->add_option("--name", options.name, "What to call the other side")->type_name("NAME");
  CLI::Option* role = command->add_flag("--reports-only", options.reports_only,
                                        "Let the client list processes and read reports, and no more");
  CLI::Option* life =
      command->add_option("--expires", options.expires, "How long the code works (10m)")->type_name("DURATION");
  address->excludes(role, life);
  std::vector<CLI::Option*> others{address, name, role, life};
  for (CLI::Option* action :
       {command->add_flag("--list", options.is_listing, "List the paired hosts and clients"),
        command->add_option("--revoke", options.revoke, "Shut a client out, by its name or id")->type_name("CLIENT"),
        command->add_option("--forget", options.forget, "Remove a host from this client")->type_name("HOST")}) {
    for (CLI::Option* other : others) action->excludes(other);
    others.push_back(action);
  }
  command->add_flag("--json", options.is_json, "Print JSON");
  command->callback([&options] { pair(options); });
}

}  // namespace

void define_remote_commands(CLI::App& app, RemoteArguments& given) {
  CLI::App* command = app.add_subcommand("monitor", "Serve paired clients and a web page, and announce faults");
  command->add_option("--listen", given.monitor.listen, "Where clients come (127.0.0.1:7471)")
      ->type_name("ADDRESS:PORT");
  command->add_option("--web", given.monitor.web, "The page's port on loopback (the next one), or off")
      ->type_name("PORT");
  command
      ->add_option("--source-map", given.monitor.source_maps, "For the page's reports: sources built in OLD are in NEW")
      ->type_name("OLD=NEW")
      ->allow_extra_args(false);
  command->add_flag("--json", given.monitor.is_json, "Print JSON");
  command->callback([&given] { run_monitor(given.monitor); });

  define_pair(app, given.pair);

  command = app.add_subcommand("sync", "Copy what has changed in a folder to another machine");
  command->add_option("FOLDER", given.sync.folder, "The folder to copy; this one unless given")->type_name("");
  add_host_option(*command, given)->required();
  add_sync_options(*command, given.sync);
  command->add_flag("--json", given.is_json, "Print JSON");
  command->callback([&given] { sync(given.host.value_or(""), given.sync, given.is_json); });
}

void define_serving_commands(CLI::App& app, RemoteArguments& given) {
  CLI::App* command = app.add_subcommand("serve")->group("");
  command->add_flag("--tls", given.has_tls);
  command->callback([&given] { serve(given.has_tls); });

  command = app.add_subcommand("sync-receive")->group("");
  command->add_option("DIR", given.folder)->required();
  command->callback([&given] { sync_receive(given.folder.value_or("")); });
}

void add_host_options(CLI::App& app, RemoteArguments& given) {
  for (CLI::App* command : app.get_subcommands({})) {
    if (!remote::is_served(command->get_name()) || command->get_name() == "sync-receive") continue;
    CLI::Option* host = add_host_option(*command, given);
    if (!command->get_prefix_command()) continue;
    CLI::Option* sync =
        command
            ->add_flag("--sync{.}", given.sync.folder, "First copy this folder, or =DIR, there, and start in the copy")
            ->needs(host)
            ->take_last();
    command->add_option("--cwd", given.folder, "Start in this folder there; within the copy, with --sync")
        ->type_name("DIR")
        ->needs(host);
    for (CLI::Option* option : add_sync_options(*command, given.sync)) option->needs(sync);
  }
}

FarCommand far_command(const CLI::App& command, const RemoteArguments& given,
                       std::optional<std::vector<std::string>> program) {
  FarCommand far{given.host.value_or(""), {{command.get_name()}, given.folder.value_or("")}};
  if (program && program->empty()) throw WrongUsage(command.get_name() + " needs a command after --");
  if (program && given.sync.folder)
    far.request.folder = std::filesystem::path(sync_for(far.host, given.sync, *program)) / far.request.folder;
  std::vector<std::string> operands = std::move(program).value_or(std::vector<std::string>());
  std::vector<std::string>& words = far.request.words;
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    if (std::ranges::count(kClientsOwnOptions, name) > 0) continue;
    for (const std::string& value : option->results()) {
      if (option->get_positional()) {
        operands.push_back(value);
      } else if (value.empty()) {
        words.insert(words.end(), {name, value});
      } else {
        words.push_back(std::format("{}={}", name, value));
      }
    }
  }
  if (!operands.empty()) words.emplace_back("--");
  words.insert(words.end(), operands.begin(), operands.end());
  return far;
}

void check_clients_rights(const CLI::App& command) {
  if (!has_trait(remote::trait::kServed)) return;
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() == 0) continue;
    const std::string name = option->get_name();
    if (name.starts_with("--host") || name == "--via") fail("a served command cannot go on to another host");
    if (has_trait(remote::trait::kReportsOnly) && std::ranges::count(kReadingOptions, name) == 0)
      fail("this client is paired for reports only, and may not use {}", name);
  }
}

}  // namespace warpsight::cli
