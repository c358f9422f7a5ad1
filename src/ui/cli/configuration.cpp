#include "ui/cli/configuration.h"

#include "agent/protocol/environment.h"
#include "base/environment.h"
#include "base/failure.h"

namespace warpsight::cli {
namespace {

LogSetting chosen_log(const std::optional<std::string>& flag) {
  const std::string inherited = environment_variable(protocol::kLogVariable);
  try {
    return flag || !inherited.empty() ? LogSetting::parse(flag.value_or(inherited)) : LogSetting();
  } catch (const Failure& failure) {
    if (flag) throw WrongUsage(std::format("--log: {}", failure.what()));
    fail("{}: {}", protocol::kLogVariable, failure.what());
  }
}

}  // namespace

LogSetting start_chosen_log(std::string_view command, const std::optional<std::string>& flag) {
  LogSetting setting = chosen_log(flag);
  start_log(command, setting);
  if (flag || setting.level != LogLevel::kOff) setenv(protocol::kLogVariable, setting.text().c_str(), 1);
  write_log(LogLevel::kInfo, "warpsight " WARPSIGHT_VERSION " started");
  return setting;
}

}  // namespace warpsight::cli
