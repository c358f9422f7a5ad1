#include "ui/cli/agent_environment.h"

#include <filesystem>

#include "agent/protocol/environment.h"
#include "agent/protocol/ranks.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"
#include "client/settings/values.h"
#include "ui/cli/configuration.h"

namespace warpsight::cli {
namespace {

namespace fs = std::filesystem;

// The variable as it is, with `item` added at the end unless it is there.
std::string extended(const char* name, const std::string& item) {
  std::string current = environment_variable(name);
  if (std::ranges::count(split(current, ":"), item) > 0) return current;
  return current.empty() ? item : current + ":" + item;
}

std::string checked(std::string_view flag, std::string (*value_of)(std::string_view), const std::string& choice) {
  try {
    return value_of(choice);
  } catch (const Failure& failure) {
    throw WrongUsage(std::format("{}: {}", flag, failure.what()));
  }
}

std::string ranks_value(std::string_view choice) {
  std::string value;
  for (const std::string_view item : split(choice, ", ")) {
    if (!protocol::rank_range_in(item)) fail("'{}' is not a rank, or a range such as 4-7", item);
    value.append(value.empty() ? "" : ",").append(item);
  }
  if (value.empty()) fail("no rank is given");
  return value;
}

// "train.py,rank=1,4-7" gives "name:train.py,rank:1,rank:4-7".
std::string wait_setting(const std::string& choice) {
  std::string setting;
  bool is_rank = false;
  for (const std::string_view untrimmed : split(choice, ",")) {
    std::string_view item = trimmed(untrimmed);
    is_rank = item.starts_with("rank=") || (is_rank && protocol::rank_range_in(item));
    if (item.starts_with("rank=") || item.starts_with("name=")) {
      item.remove_prefix(5);
    } else if (item == "all") {
      return "all";
    }
    if (item.empty() || (is_rank && !protocol::rank_range_in(item)))
      throw WrongUsage(std::format("--wait-for-debugger: '{}' is not all, a name or rank=NUMBER", untrimmed));
    setting += std::format("{}{}:{}", setting.empty() ? "" : ",", is_rank ? "rank" : "name", item);
  }
  return setting.empty() ? "all" : setting;
}

}  // namespace

fs::path agent_path() {
  fs::path path =
      (fs::read_symlink("/proc/self/exe").parent_path() / WARPSIGHT_AGENT_FROM_BIN / protocol::kAgentFileName)
          .lexically_normal();
  if (!fs::exists(path))
    fail("the agent is missing from {}: install warpsight again, keeping its bin and lib folders together",
         path.string());
  if (path.string().find_first_of(":;$") != std::string::npos) {
    fail("the loader cannot preload {}: move warpsight to a path without ':', ';' or '$'", path.string());
  }
  return path;
}

Variables agent_environment(const AgentOptions& options) {
  const fs::path agent = agent_path();
  Variables variables;
  // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
  const bool has_space = agent.string().find(' ') != std::string::npos;
  if (has_space) variables.emplace_back("LD_LIBRARY_PATH", extended("LD_LIBRARY_PATH", agent.parent_path()));
  // Last, because a sanitizer's or an allocator's preload needs to be first.
  const std::string preloads = environment_variable("LD_PRELOAD");
  std::string kept;
  for (const std::string_view entry : split(preloads, ": ")) {
    if (!entry.ends_with(protocol::kAgentFileName)) kept.append(entry).append(":");
  }
  variables.emplace_back("LD_PRELOAD", kept + (has_space ? agent.filename() : agent).string());
  variables.emplace_back(protocol::kSwitchVariable, "1");
  // The agent says the same to AddressSanitizer itself, but a program's own defaults would hide that.
  variables.emplace_back("ASAN_OPTIONS", extended("ASAN_OPTIONS", "verify_asan_link_order=0"));

  if (options.on_fault)
    variables.emplace_back(protocol::kOnFaultVariable, checked("--on-fault", on_fault_value, *options.on_fault));
  if (options.on_fault_exec) variables.emplace_back(protocol::kOnFaultExecVariable, *options.on_fault_exec);
  if (options.snapshot_folder) {
    if (options.snapshot_folder->empty()) throw WrongUsage("--snapshot-dir: the name is empty");
    variables.emplace_back(protocol::kSnapshotFolderVariable,
                           fs::absolute(with_home_expanded(*options.snapshot_folder)));
  }
  const auto add = [&](const char* variable, const char* flag, auto value_of,
                       const std::optional<std::string>& choice) {
    if (choice) variables.emplace_back(variable, checked(flag, value_of, *choice));
  };
  add(protocol::kHoldRanksVariable, "--hold-ranks", ranks_value, options.hold_ranks);
  if (options.hold_ranks &&
      !options.on_fault.value_or(environment_variable(protocol::kOnFaultVariable)).starts_with("hold"))
    throw WrongUsage("--hold-ranks needs --on-fault hold");
  add(protocol::kRecordVariable, "--record", record_value, options.record);
  add(protocol::kPacingVariable, "--pacing", milliseconds_value, options.pacing);
  add(protocol::kHangTimeoutVariable, "--hang-timeout", milliseconds_value, options.hang_timeout);
  add(protocol::kOnHangVariable, "--on-hang", on_hang_value, options.on_hang);
  if (options.wait_for_debugger)
    variables.emplace_back(protocol::kWaitForDebuggerVariable, wait_setting(*options.wait_for_debugger));
  // What came from --log or the settings file is in our own environment by now.
  for (const char* name :
       {protocol::kOnFaultVariable, protocol::kOnFaultExecVariable, protocol::kSnapshotFolderVariable,
        protocol::kRecordVariable, protocol::kPacingVariable, protocol::kHangTimeoutVariable, protocol::kOnHangVariable,
        protocol::kHoldRanksVariable, protocol::kLogVariable, kNvdisasmVariable}) {
    const std::string value = environment_variable(name);
    if (!value.empty() && std::ranges::count(variables, name, &Variables::value_type::first) == 0)
      variables.emplace_back(name, value);
  }
  return variables;
}

}  // namespace warpsight::cli
