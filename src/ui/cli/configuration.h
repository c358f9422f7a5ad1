#pragma once

#include "base/log.h"
#include "client/settings/settings.h"
#include "ui/cli/commands.h"

namespace warpsight::cli {

// Starts the log that the flag or the variable asks for, and hands it on to the engine and the agent.
LogSetting start_chosen_log(std::string_view command, const std::optional<std::string>& flag);

}  // namespace warpsight::cli
