#include <unistd.h>

#include <csignal>

#include "base/json_text.h"
#include "base/log.h"
#include "base/text.h"
#include "remote/link/serve.h"
#include "remote/monitor/monitor.h"
#include "ui/cli/remote_commands.h"
#include "ui/cli/source_maps.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

// Always on standard error, where a service's journal keeps it.
void log_connection(std::string_view line) {
  write_log(LogLevel::kInfo, "{}", line);
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  print_error(std::format("{:%FT%TZ} {}\n", now, printable(line)));
}

remote::Endpoint endpoint_option(std::string_view flag, const std::string& text) {
  try {
    return remote::Endpoint::parse(text);
  } catch (const Failure& failure) {
    throw WrongUsage(std::format("{}: {}", flag, failure.what()));
  }
}

void introduce(const monitor::Whereabouts& monitor, bool is_json) {
  if (is_json)
    return print(json_text({{"schema", 1}, {"pid", monitor.pid}, {"listen", monitor.listen}, {"page", monitor.page}}));
  const bool is_local = remote::Endpoint::parse(monitor.listen).is_loopback();
  print(std::format("Listening on {}{}. 'warpsight pair' lets a client in.\n{}", monitor.listen,
                    is_local ? ", which only this machine can reach (--listen 0.0.0.0 opens it)" : "",
                    monitor.page ? "The page: " + *monitor.page + "\n" : ""));
}

}  // namespace

void run_monitor(const MonitorFlags& flags) {
  monitor::MonitorOptions options{endpoint_option("--listen", flags.listen), {}, flags.source_maps};
  source_mappings(flags.source_maps);  // So that a bad one is refused now, and not at each report.
  const std::uint16_t next_port = options.listen.port == 0 ? 0 : options.listen.port + 1;
  if (flags.web != "off") options.web = endpoint_option("--web", flags.web.value_or(std::to_string(next_port)));
  monitor::run_monitor(
      options, [&flags](const monitor::Whereabouts& monitor) { introduce(monitor, flags.is_json); }, log_connection);
}

void serve(bool has_tls) {
  start_inherited_log("serve");
  has_tls ? remote::serve_over_tls(log_connection) : remote::serve_over_ssh();
}

}  // namespace warpsight::cli
