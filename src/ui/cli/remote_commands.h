#pragma once

#include "remote/link/dialogue.h"
#include "ui/cli/commands.h"

namespace warpsight::cli {

struct SyncOptions {
  std::optional<std::string> folder;
  std::optional<std::string> destination;
  std::vector<std::string> includes;
  std::vector<std::string> excludes;
  std::vector<std::string> extra_folders;
  bool has_no_default_excludes = false;
};

struct PairOptions {
  std::optional<std::string> address;
  std::optional<std::string> code;
  std::optional<std::string> name;
  std::optional<std::string> expires;
  std::optional<std::string> revoke;
  std::optional<std::string> forget;
  bool reports_only = false;
  bool is_listing = false;
  bool is_json = false;
};

struct MonitorFlags {
  std::string listen = "127.0.0.1";
  std::optional<std::string> web;
  std::vector<std::string> source_maps;
  bool is_json = false;
};

void run_monitor(const MonitorFlags& flags);
void pair(const PairOptions& options);
void sync(const std::string& host, const SyncOptions& options, bool is_json);
// Before a remote run. It turns a path to the program into one within the copy, and returns the copy's path.
std::string sync_for(const std::string& host, const SyncOptions& options, std::vector<std::string>& program);

// A command for --host. These return its exit status.
struct FarCommand {
  std::string host;
  remote::CommandRequest request;
};
int run_remotely(const FarCommand& command);
int fetch_remotely(const FarCommand& command, const std::string& file);
int report_remotely(const FarCommand& command, const TargetOptions& options,
                    const std::vector<std::string>& source_maps);
int debug_remotely(const FarCommand& command, const ConsoleOptions& options);

// Adds what the far command must know of this side's terminal.
remote::CommandRequest with_traits(remote::CommandRequest request, bool is_relayed);
// If a signal ended the far command, this process ends in the same way.
int exit_status_of(int wait_status);

// Started by ssh or the monitor, and by a sync.
void serve(bool has_tls);
void sync_receive(const std::string& destination);

}  // namespace warpsight::cli
