#include "ui/dap/configuration.h"

#include <filesystem>

#include "base/text.h"
#include "client/target/open_target.h"

namespace warpsight::dap {
namespace {

std::string in_folder(const Fields& fields, const std::string& path) {
  return std::filesystem::path(fields.get<std::string>("cwd")) / path;
}

void add_change(EnvironmentChanges& changes, const std::string& name, const Json* value) {
  if (name.empty() || name.find('=') != std::string::npos) fail("'{}' is not the name of a variable", printable(name));
  if (value == nullptr || value->is_null()) {
    changes.emplace_back(name, std::nullopt);
  } else {
    changes.emplace_back(name, value->is_number() ? value->dump() : Fields::as<std::string>(*value, name.c_str()));
  }
}

}  // namespace

std::vector<FirstCommand> first_commands_in(const Fields& fields) {
  std::vector<FirstCommand> commands;
  for (std::string& text : fields.get<std::vector<std::string>>("initCommands")) commands.push_back({std::move(text)});
  for (const Fields& one : fields.get<std::vector<Fields>>("setupCommands"))
    commands.push_back({one.need<std::string>("text"), one.get<bool>("ignoreFailures")});
  return commands;
}

std::vector<SourceFiles::Mapping> source_map_in(const Fields& fields) {
  std::vector<SourceFiles::Mapping> mappings;
  const Json* map = fields.find("sourceFileMap");
  if (map == nullptr || map->empty()) return mappings;
  if (!map->is_object()) fail(R"('sourceFileMap' must be an object, as in {{"/where/it/was/built": "/where/it/is"}})");
  for (const auto& [built, found] : map->items())
    mappings.push_back({built, Fields::as<std::string>(found, "sourceFileMap")});
  return mappings;
}

EnvironmentChanges environment_in(const Fields& fields) {
  const auto file = fields.get<std::string>("envFile");
  EnvironmentChanges changes = file.empty() ? EnvironmentChanges() : read_env_file(in_folder(fields, file));
  for (const char* attribute : {"environment", "env"}) {
    const Json* given = fields.find(attribute);
    if (given != nullptr && given->is_object()) {
      for (const auto& [name, value] : given->items()) add_change(changes, name, &value);
      continue;
    }
    for (const Fields& one : fields.get<std::vector<Fields>>(attribute))
      add_change(changes, one.need<std::string>("name"), one.find("value"));
  }
  return changes;
}

std::vector<std::string> command_in(const Fields& fields) {
  auto program = fields.get<std::string>("program");
  if (program.empty()) fail("'program' is missing: give the path of the program to start");
  if (program.find('/') == std::string::npos && std::filesystem::is_regular_file(in_folder(fields, program)))
    program = "./" + program;
  const Json* arguments = fields.find("args");
  if (arguments == nullptr || !arguments->is_string()) {
    auto command = fields.get<std::vector<std::string>>("args");
    command.insert(command.begin(), program);
    return command;
  }
  // As in gdb, a string is the rest of a shell's command line.
  const auto line = fields.need<std::string>("args");
  if (trimmed(line).empty()) return {program};
  return {"/bin/sh", "-c", "exec \"$0\" " + line, program};
}

std::string target_in(const Fields& fields) {
  const Json* process = fields.find("processId");
  const auto dump = fields.get<std::string>("dump");
  if ((process == nullptr) == dump.empty()) fail("attach needs either 'processId' or 'dump'");
  if (process == nullptr) return pid_in(dump) ? "./" + dump : dump;
  const std::string text = process->is_string() ? process->get<std::string>() : process->dump();
  // NVIDIA's picker gives "PID:NAME".
  std::string pid(trimmed(std::string_view(text).substr(0, text.find(':'))));
  if (!pid_in(pid)) fail("'processId' is '{}', which is not a pid; 'warpsight ps' lists them", printable(text));
  return pid;
}

std::vector<std::string> ignored_in(const Fields& fields) {
  std::vector<std::string> names;
  for (const char* name : {"debuggerPath", "miDebuggerPath", "miDebuggerArgs", "verboseLogging", "sysroot",
                           "additionalSOLibSearchPath", "address", "port"}) {
    if (fields.find(name) != nullptr) names.emplace_back(name);
  }
  return names;
}

std::string api_error_choice_in(const Fields& fields) {
  auto choice = fields.get<std::string>("onAPIError", "hide");
  if (choice != "hide" && choice != "ignore" && choice != "stop") fail("'onAPIError' must be hide, ignore or stop");
  return choice;
}

}  // namespace warpsight::dap
