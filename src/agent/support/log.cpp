#include "agent/support/log.h"

#include <atomic>
#include <cstdarg>
#include <cstring>

#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

constinit std::atomic<LogLevel> most_detail = LogLevel::kOff;
constinit protocol::LogPath path{};

void give_up() {
  const int error = errno;
  if (most_detail.exchange(LogLevel::kOff) != LogLevel::kOff)
    say("cannot write the log %s: %s.", path.data(), std::strerror(error));
}

// Absolute, since the program may change its folder.
void choose_path(std::string_view file) {
  if (file.empty()) {
    path = protocol::usual_log_path();
    return;
  }
  protocol::LogPath folder{};
  if (file.starts_with("~/") && is_set("HOME")) {
    std::snprintf(folder.data(), folder.size(), "%s", std::getenv("HOME"));
    file.remove_prefix(2);
  } else if (!file.starts_with('/') && getcwd(folder.data(), folder.size()) == nullptr) {
    folder = {"."};
  }
  if (std::snprintf(path.data(), path.size(), "%s%s%.*s", folder.data(), folder[0] != 0 ? "/" : "",
                    static_cast<int>(file.size()), file.data()) >= static_cast<int>(path.size()))
    path = {};
}

}  // namespace

void start_log(const char* setting) {
  if (setting == nullptr || *setting == 0) return;
  const protocol::LogChoice choice = protocol::split_log_choice(setting);
  if (!choice.level) {
    say("%s must be LEVEL or LEVEL:FILE, with off, error, warning, info, debug or trace; there is no log.",
        protocol::kLogVariable);
    return;
  }
  if (*choice.level == LogLevel::kOff) return;
  choose_path(choice.file);
  most_detail = *choice.level;
  const int file = protocol::open_log(path);
  if (file < 0) return give_up();
  close(file);
}

void write_log(LogLevel level, const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  if (level > most_detail) return;
  const int programs_error = errno;
  std::array<char, 800> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  make_printable(text);
  const int file = protocol::open_log(path);
  if (file < 0 || !protocol::write_log_line(file, level, "agent", text.data())) give_up();
  if (file >= 0) close(file);
  errno = programs_error;
}

}  // namespace warpsight::agent
