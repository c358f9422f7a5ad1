#pragma once

#include "core/render/source_files.h"
#include "ui/dap/env_file.h"
#include "ui/dap/fields.h"

// The attributes of a launch file. docs/editors.md describes them.
namespace warpsight::dap {

struct FirstCommand {
  std::string text;
  bool may_fail = false;
};

std::vector<FirstCommand> first_commands_in(const Fields& fields);
std::vector<SourceFiles::Mapping> source_map_in(const Fields& fields);
// Those of envFile, and then those of environment.
EnvironmentChanges environment_in(const Fields& fields);
std::vector<std::string> command_in(const Fields& fields);
// A pid, or the path of a dump.
std::string target_in(const Fields& fields);
// The attributes for NVIDIA's extension that mean nothing here.
std::vector<std::string> ignored_in(const Fields& fields);
std::string api_error_choice_in(const Fields& fields);

struct Configuration : Fields {
  std::string log_file = get<std::string>("logFile");
  std::vector<SourceFiles::Mapping> source_map = source_map_in(*this);
  std::vector<std::string> source_folders = get<std::vector<std::string>>("sourceFolders");
  bool is_editor_remote = get<bool>("editorIsRemote");
  bool breaks_on_launch = get<bool>("breakOnLaunch");
  std::string on_api_error = api_error_choice_in(*this);
  std::vector<FirstCommand> first_commands = first_commands_in(*this);
  std::vector<std::string> ignored = ignored_in(*this);
};

struct LaunchArguments : Configuration {
  std::vector<std::string> command = command_in(*this);
  std::string folder = get<std::string>("cwd");
  EnvironmentChanges environment = environment_in(*this);
  std::optional<std::string> checks = maybe<std::string>("check");
  bool stops_at_entry = get<bool>("stopAtEntry");
  bool is_without_debugger = get<bool>("noDebug");
};

struct AttachArguments : Configuration {
  std::string target = target_in(*this);
  bool injects = get<bool>("inject");
  std::optional<bool> stops = maybe<bool>("stopOnAttach");
};

}  // namespace warpsight::dap
