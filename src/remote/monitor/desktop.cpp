#include "remote/monitor/desktop.h"

#include "base/environment.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/subprocess_pool.h"
#include "base/text.h"

namespace warpsight::monitor {
namespace {

// gdbus reads each argument as a GVariant.
std::string variant_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text)
    quoted += letter == '\n'                    ? "\\n"
              : letter == '"' || letter == '\\' ? std::string{'\\', letter}
                                                : std::string{letter};
  return quoted + '"';
}

// A notice's body is markup.
std::string body_line(std::string_view label, std::string_view text) {
  std::string line(label);
  for (const char letter : printable(text))
    line += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : std::string{letter};
  return line + "\n";
}

std::string body_of(const Notice& notice) {
  std::string body = body_line("", notice.command);
  if (notice.device) body += body_line("Device: ", std::to_string(*notice.device));
  if (notice.context) body += body_line("Context: ", *notice.context);
  if (notice.kernel) body += body_line("Kernel: ", *notice.kernel);
  return body + body_line("Reason: ", notice.reason) + std::format("Debug it with: warpsight attach {}", notice.pid);
}

std::string call_desktop(std::string_view method, const std::vector<std::string>& arguments) {
  std::vector<std::string> words{"gdbus",
                                 "call",
                                 "--session",
                                 "--dest=org.freedesktop.Notifications",
                                 "--object-path=/org/freedesktop/Notifications",
                                 std::format("--method=org.freedesktop.Notifications.{}", method)};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const CommandResult result = run_to_end(words, std::chrono::seconds(2));
  if (!result.has_succeeded) write_log(LogLevel::kWarning, "no desktop notice: {}", result.complaint);
  return result.output;
}

}  // namespace

void Desktop::show_only(const std::map<std::int32_t, Notice>& notices) {
  // More would bury the desktop, when every rank of a job is held.
  constexpr std::size_t kMostShown = 8;
  if (environment_variable("DBUS_SESSION_BUS_ADDRESS").empty()) return;
  std::erase_if(shown_, [&notices](const auto& one) {
    if (notices.contains(one.first)) return false;
    if (one.second.id != 0) call_desktop("CloseNotification", {std::format("uint32 {}", one.second.id)});
    return true;
  });
  for (const auto& [pid, notice] : notices) {
    if (!shown_.contains(pid) && shown_.size() >= kMostShown) continue;
    Shown& shown = shown_[pid];
    const std::string body = body_of(notice);
    if (std::exchange(shown.text, body) == body) continue;
    // A critical notice with no time-out stays until it is closed. The answer reads "(uint32 7,)".
    const std::string answer =
        call_desktop("Notify", {"'warpsight'", std::format("uint32 {}", shown.id), "'dialog-error'",
                                variant_text(printable(std::format("Process {} is held: {}", pid, notice.summary))),
                                variant_text(body), "@as []", "{'urgency': <byte 2>}", "int32 0"});
    shown.id = leading_number<std::uint32_t>(answer.substr(answer.find(' ') + 1));
  }
}

}  // namespace warpsight::monitor
