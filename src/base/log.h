#pragma once

#include <filesystem>
#include <format>

#include "base/freestanding/log_format.h"

// Users attach the log to bug reports, so nothing from a program's arguments, environment or data goes into it.
namespace warpsight {

using protocol::LogLevel;

struct LogSetting {
  LogLevel level = LogLevel::kOff;
  std::filesystem::path file;  // Absolute, unless the level is off.

  // Reads "LEVEL" or "LEVEL:FILE".
  static LogSetting parse(std::string_view text);
  std::string text() const;
};

// `role` starts every line of this process. Fails if the file cannot be written.
void start_log(std::string_view role, const LogSetting& setting);

// The same from WARPSIGHT_LOG, for a process that must go on without its log. Whoever set it has been told.
void start_inherited_log(std::string_view role);

bool is_logged(LogLevel level);
void write_log_text(LogLevel level, std::string_view text);

template <typename... Args>
void write_log(LogLevel level, std::format_string<Args...> text, Args&&... args) {
  if (is_logged(level)) write_log_text(level, std::format(text, std::forward<Args>(args)...));
}

}  // namespace warpsight
