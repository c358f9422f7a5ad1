#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/failure.h"
#include "client/launch/agent_environment.h"

// One function for each command. They throw when they cannot do their job; main.cpp parses and sets the exit status.
namespace warpsight::cli {

// A program could not be started. The statuses are a shell's.
struct NotStarted : std::runtime_error {
  NotStarted(const std::string& text, bool is_missing) : std::runtime_error(text), status(is_missing ? 127 : 126) {}
  int status;
};

struct TargetOptions {
  std::string target;
  std::optional<std::string> timeout;
  std::optional<int> looks;
  std::optional<std::string> gpu;
  std::optional<std::string> html;
  bool is_exact = false;
  bool wants_last_fault = false;
  bool is_full = false;
  bool is_json = false;
};

struct ConsoleOptions {
  std::vector<std::string> commands;
  std::vector<std::string> command_files;
  std::vector<std::string> source_maps;
  bool is_batch = false;
  bool is_json = false;
};

struct PsOptions {
  bool is_all = false;
  bool is_watching = false;
  bool is_json = false;
};

struct DoctorOptions {
  std::optional<pid_t> pid;
  std::optional<std::string> bundle;
  std::optional<std::string> log;
  bool is_json = false;
};

[[noreturn]] void replace_process(const std::vector<std::string>& command);
[[noreturn]] void run(const AgentOptions& options, const std::vector<std::string>& command);
void env(const AgentOptions& options, bool is_json);
void ps(const PsOptions& options);
void doctor(const DoctorOptions& options);
void report(const TargetOptions& options, const std::vector<std::string>& source_maps);
void snapshot(const TargetOptions& options, const std::string& output);
// Those of -x, and then those of -ex.
// A script for each file, and one for each -ex. Each ends at its first error.
std::vector<std::vector<std::string>> first_commands(const ConsoleOptions& options);
// These two return the exit status.
int attach(const TargetOptions& target, const ConsoleOptions& options);
int debug(const AgentOptions& agent, const ConsoleOptions& options, const std::vector<std::string>& command);
void dap(const TargetOptions& target, const std::vector<std::string>& source_maps);
void release(pid_t pid, bool is_json);

}  // namespace warpsight::cli
