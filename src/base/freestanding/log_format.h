#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string_view>

#include "base/freestanding/xdg.h"

// The one log that the commands, the engine and the agent all append to. The agent includes this, so it needs only
// libc.
namespace warpsight::protocol {

constexpr const char* kLogVariable = "WARPSIGHT_LOG";  // "LEVEL" or "LEVEL:FILE"

enum class LogLevel : std::uint8_t { kOff, kError, kWarning, kInfo, kDebug, kTrace };
constexpr std::array<std::string_view, 6> kLogLevelNames{"off", "error", "warning", "info", "debug", "trace"};

struct LogChoice {
  std::optional<LogLevel> level;  // Null if `level_name` is not one.
  std::string_view level_name;
  std::string_view file;  // Empty for the usual place.
};

inline LogChoice split_log_choice(std::string_view text) {
  const auto* colon = std::ranges::find(text, ':');
  LogChoice choice{std::nullopt, {text.begin(), colon}, {colon == text.end() ? colon : colon + 1, text.end()}};
  const auto* name = std::ranges::find(kLogLevelNames, choice.level_name);
  if (name != kLogLevelNames.end()) choice.level = static_cast<LogLevel>(name - kLogLevelNames.begin());
  return choice;
}

using LogPath = xdg::Path;

// Empty if neither XDG_STATE_HOME nor HOME says where.
inline LogPath usual_log_path() {
  return xdg::path_in(xdg::kState, std::getenv(xdg::kState.variable), std::getenv("HOME"), "/warpsight.log");
}

// Makes the missing folders. Returns -1, with errno set, if it cannot.
inline int open_log(LogPath path) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  if (const int file = open(path.data(), kFlags, 0600); file >= 0 || errno != ENOENT) return file;
  for (std::size_t end = 1; path[end] != 0; end++) {
    if (path[end] != '/') continue;
    path[end] = 0;
    if (mkdir(path.data(), 0777) != 0 && errno != EEXIST) return -1;
    path[end] = '/';
  }
  return open(path.data(), kFlags, 0600);
}

// One write for each line, so that the lines of several processes never mix. False, with errno set, if it failed.
inline bool write_log_line(int file, LogLevel level, const char* role, const char* printable_text) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  // Not gmtime_r, which takes a lock and reads the time zone.
  constexpr long kDay = 24L * 3600;
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(now.tv_sec / kDay))};
  const long second = now.tv_sec % kDay;
  std::array<char, 2048> line{};
  const int wanted = std::snprintf(
      line.data(), line.size(), "%04d-%02u-%02uT%02ld:%02ld:%02ld.%06ldZ %s %s[%d] %s", static_cast<int>(date.year()),
      static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), second / 3600, second / 60 % 60,
      second % 60, now.tv_nsec / 1000,
      kLogLevelNames[static_cast<std::size_t>(level)].data(),  // NOLINT(bugprone-suspicious-stringview-data-usage)
      role, getpid(), printable_text);
  const std::size_t length = std::min<std::size_t>(wanted, line.size() - 1);
  line[length] = '\n';
  return write(file, line.data(), length + 1) > 0;
}

}  // namespace warpsight::protocol
