#include "ui/cli/support.h"

#include <unistd.h>

#include "base/environment.h"
#include "base/failure.h"
#include "base/text.h"
#include "client/launch/agent_environment.h"
#include "remote/link/dialogue.h"
#include "ui/cli/served.h"

namespace warpsight::cli {

bool is_capable_terminal(int descriptor) {
  if (descriptor == STDOUT_FILENO && has_trait(remote::trait::kTerminal)) return true;
  return isatty(descriptor) != 0 && environment_variable("TERM") != "dumb";
}

bool wants_colour(int descriptor) {
  if (has_trait(remote::trait::kServed)) return descriptor == STDOUT_FILENO && has_trait(remote::trait::kColour);
  return is_capable_terminal(descriptor) && environment_variable("NO_COLOR").empty();
}

std::chrono::milliseconds duration_option(std::string_view flag, std::string_view text) {
  try {
    return parse_duration(text);
  } catch (const Failure& failure) {
    throw WrongUsage(std::format("{}: {}", flag, failure.what()));
  }
}

std::chrono::milliseconds timeout_of(const TargetOptions& options, bool is_slow) {
  constexpr std::chrono::seconds kSlowTimeout{300};
  return options.timeout ? duration_option("--timeout", *options.timeout) : (is_slow ? kSlowTimeout : kDefaultTimeout);
}

CallerDetail detail_of(const TargetOptions& options) {
  return options.is_exact ? CallerDetail::kExact : CallerDetail::kSampledIfMany;
}

void inject(const TargetOptions& options) {
  const std::optional<pid_t> pid = pid_in(options.target);
  if (!pid) throw WrongUsage("--inject is for a process, and '" + options.target + "' is not a pid");
  const Progress progress("Waiting for a thread at a safe point");
  inject_installed_agent(*pid, timeout_of(options));
}

Progress::Progress(const std::string& activity, std::function<std::string()> detail) {
  if (!is_capable_terminal(STDERR_FILENO)) return;
  thread_ = std::jthread([activity = printable(activity), detail = std::move(detail)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    int seconds = 0;
    while (!stopped.wait_for(lock, stop, std::chrono::seconds(1), [&stop] { return stop.stop_requested(); })) {
      print_error(std::format("\r{}... {} s{}\x1b[K", activity, ++seconds, detail ? detail() : ""));
    }
    if (seconds > 0) print_error("\r\x1b[K");
  });
}

}  // namespace warpsight::cli
