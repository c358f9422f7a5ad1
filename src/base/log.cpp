#include "base/log.h"

#include <atomic>

#include "base/environment.h"
#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"

namespace warpsight {
namespace {

// Never destroyed, since the driver's threads outlive main.
struct Log {
  std::atomic<LogLevel> level = LogLevel::kOff;
  int file = -1;
  std::array<char, 32> role{};
  protocol::LogPath path{};
};
constinit Log the_log;

std::filesystem::path resolved(std::string_view file) {
  if (file.empty()) {
    std::filesystem::path usual = protocol::usual_log_path().data();
    if (usual.empty()) fail("neither XDG_STATE_HOME nor HOME says where the log goes: write LEVEL:FILE");
    return usual;
  }
  // A shell expands no tilde after "debug:".
  return std::filesystem::absolute(with_home_expanded(std::string(file)));
}

}  // namespace

LogSetting LogSetting::parse(std::string_view text) {
  const protocol::LogChoice choice = protocol::split_log_choice(trimmed(text));
  if (!choice.level && choice.level_name.find_first_of("/.") != std::string_view::npos)
    fail("'{0}' has no level: write LEVEL:FILE, as in 'debug:{0}'", text);
  if (!choice.level) {
    fail("'{}' is not off, error, warning, info, debug or trace; the nearest is '{}'", choice.level_name,
         nearest_name(choice.level_name, protocol::kLogLevelNames));
  }
  if (*choice.level == LogLevel::kOff) return {};
  LogSetting setting{*choice.level, resolved(choice.file)};
  if (setting.file.native().size() >= protocol::LogPath().size()) fail("the log's path is too long");
  return setting;
}

std::string LogSetting::text() const {
  if (level == LogLevel::kOff) return "off";
  return std::format("{}:{}", protocol::kLogLevelNames.at(static_cast<std::size_t>(level)), file.string());
}

void start_log(std::string_view role, const LogSetting& setting) {
  if (setting.level == LogLevel::kOff) return;
  role.copy(the_log.role.data(), the_log.role.size() - 1);
  setting.file.native().copy(the_log.path.data(), the_log.path.size() - 1);
  the_log.file = protocol::open_log(the_log.path);
  if (the_log.file < 0) fail("cannot write the log {}: {}", setting.file.string(), error_text(errno));
  the_log.level = setting.level;
}

void start_inherited_log(std::string_view role) {
  try {
    const std::string text = environment_variable(protocol::kLogVariable);
    if (!text.empty()) start_log(role, LogSetting::parse(text));
  } catch (const Failure&) {
    return;
  }
}

bool is_logged(LogLevel level) { return level <= the_log.level; }

void write_log_text(LogLevel level, std::string_view text) {
  if (protocol::write_log_line(the_log.file, level, the_log.role.data(), printable(text).c_str())) return;
  const std::string why = error_text(errno);
  if (the_log.level.exchange(LogLevel::kOff) != LogLevel::kOff)
    dprintf(STDERR_FILENO, "warpsight: cannot write the log %s: %s\n", printable(the_log.path.data()).c_str(),
            why.c_str());
}

}  // namespace warpsight
