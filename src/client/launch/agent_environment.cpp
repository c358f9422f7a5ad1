#include "client/launch/agent_environment.h"

#include <algorithm>
#include <filesystem>

#include "agent/protocol/environment.h"
#include "agent/protocol/ranks.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"
#include "client/settings/table.h"
#include "os/inject/inject.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

// The variable as it is, with `item` added at the end unless it is there.
std::string extended(const char* name, const std::string& item) {
  std::string current = environment_variable(name);
  if (std::ranges::count(split(current, ":"), item) > 0) return current;
  return current.empty() ? item : current + ":" + item;
}

// From its flag, or else from our own environment, which by now has what --log and the settings file say.
std::optional<std::string> chosen_value(const Setting& setting, const AgentOptions& options) {
  const auto flag = options.flags.find(setting.name);
  const std::optional<std::string> typed = flag != options.flags.end() ? flag->second : std::nullopt;
  try {
    if (typed) return setting.from_flag(*typed);
  } catch (const Failure& failure) {
    throw WrongUsage(std::format("--{}: {}", setting.name, failure.what()));
  }
  const std::string inherited = environment_variable(setting.variable);
  return inherited.empty() ? std::nullopt : std::optional(inherited);
}

// "train.py,rank=1,4-7" gives "name:train.py,rank:1,rank:4-7".
std::string wait_setting(const std::string& choice) {
  std::vector<std::string> items;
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
    items.push_back(std::format("{}:{}", is_rank ? "rank" : "name", item));
  }
  return items.empty() ? "all" : join(items, ",");
}

}  // namespace

fs::path agent_path() {
  fs::path path = installed_path(WARPSIGHT_AGENT_FROM_BIN) / protocol::kAgentFileName;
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

  std::map<std::string_view, std::string> chosen;
  for (const Setting& setting : all_settings()) {
    const std::optional<std::string> value =
        setting.variable != nullptr ? chosen_value(setting, options) : std::nullopt;
    if (value) variables.emplace_back(setting.variable, chosen[setting.name] = *value);
  }
  if (!chosen["on-fault"].starts_with("hold") && options.flags.contains("hold-ranks") && options.flags.at("hold-ranks"))
    throw WrongUsage("--hold-ranks needs --on-fault hold");
  if (!chosen["check"].empty() && chosen["check"] != "off" && chosen["record"] == "off")
    throw WrongUsage("--check needs the recorder: add --record on");
  // JAX then takes each buffer from the driver, and not from one pool of nearly all the GPU's memory.
  constexpr const char* kJaxAllocator = "XLA_PYTHON_CLIENT_ALLOCATOR";
  if (contains_any(chosen["check"], {"memory"}) && environment_variable(kJaxAllocator).empty())
    variables.emplace_back(kJaxAllocator, "platform");
  if (options.wait_for_debugger)
    variables.emplace_back(protocol::kWaitForDebuggerVariable, wait_setting(*options.wait_for_debugger));
  return variables;
}

void inject_installed_agent(pid_t pid, std::chrono::milliseconds timeout) {
  inject_agent(pid, {agent_path(), own_executable()}, timeout);
}

}  // namespace warpsight
