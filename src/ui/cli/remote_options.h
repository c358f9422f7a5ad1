#pragma once

#include <CLI/CLI.hpp>

#include "ui/cli/remote_commands.h"

namespace warpsight::cli {

// The command line of remote work.
struct RemoteArguments {
  std::optional<std::string> host;
  std::optional<std::string> folder;
  SyncOptions sync;
  PairOptions pair;
  MonitorFlags monitor;
  bool is_json = false;
  bool has_tls = false;
};

// monitor, pair and sync.
void define_remote_commands(CLI::App& app, RemoteArguments& given);
void define_serving_commands(CLI::App& app, RemoteArguments& given);

// --host, for each command that can be served; and the options that go with it on run and debug.
void add_host_options(CLI::App& app, RemoteArguments& given);

// The command as the other side must run it: without the options that are this side's. It syncs first, if asked.
FarCommand far_command(const CLI::App& command, const RemoteArguments& given,
                       std::optional<std::vector<std::string>> program);

// For a served command: fails on an option that its client may not use.
void check_clients_rights(const CLI::App& command);

}  // namespace warpsight::cli
