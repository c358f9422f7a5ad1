#pragma once

#include "base/log.h"
#include "client/settings/settings.h"
#include "ui/cli/commands.h"

// A flag comes before a variable, and a variable before the settings file.
namespace warpsight::cli {

constexpr const char* kNvdisasmVariable = "WARPSIGHT_NVDISASM";

// Gives each variable that is not set its value from the file, for this process and those that it starts.
void export_settings(const Settings& settings);

// Starts the log that the flag or the variable asks for, and hands it on to the engine and the agent.
LogSetting start_chosen_log(std::string_view command, const std::optional<std::string>& flag);

}  // namespace warpsight::cli
