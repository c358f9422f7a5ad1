#include <unistd.h>

#include <iostream>

#include "base/failure.h"
#include "base/json_text.h"
#include "base/places.h"
#include "base/text.h"
#include "remote/link/crypto.h"
#include "remote/link/join.h"
#include "remote/monitor/control_socket.h"
#include "ui/cli/remote_commands.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

constexpr std::chrono::minutes kUsualCodeLife{10};

void say(const std::string& line) { print(printable(line) + "\n"); }

std::string id_of(const remote::PairedClient& client) {
  return client.fingerprint.substr(0, remote::kShortFingerprint);
}

std::string time_of(const remote::PairedClient& client) {
  return std::format("{:%FT%TZ}", std::chrono::sys_seconds(std::chrono::seconds(client.paired_at)));
}

void make_code(const PairOptions& options) {
  const std::chrono::milliseconds life =
      options.expires ? duration_option("--expires", *options.expires) : kUsualCodeLife;
  const auto code = remote::PairingCode::for_target(remote::fingerprint_of(remote::own_identity()));
  remote::invite(remote::hex_of(code.secret), options.name.value_or(""), options.reports_only, life);
  const std::optional<monitor::Whereabouts> running = monitor::ask_whereabouts();
  remote::Endpoint address = running ? remote::Endpoint::parse(running->listen) : remote::Endpoint{"0.0.0.0"};
  if (address.is_everywhere()) address.host = host_name();
  const double seconds = std::chrono::duration<double>(life).count();
  if (options.is_json) {
    return print(json_text({{"schema", 1},
                            {"code", code.text()},
                            {"address", address.text()},
                            {"expires_in_seconds", seconds},
                            {"reports_only", options.reports_only},
                            {"monitor_runs", running.has_value()}}));
  }
  say(std::format("On the other machine, run 'warpsight pair {}', and enter this code:", address.text()));
  print(std::format("\n    {}\n\n", code.text()));
  say(std::format("It works once, within {}. That client can then {}.", options.expires.value_or("10 minutes"),
                  options.reports_only ? "list your processes and read their reports" : "run any program here as you"));
  if (!running) say("No monitor runs here yet: start one with 'warpsight monitor --listen 0.0.0.0'.");
  if (address.is_loopback())
    say("The monitor listens on loopback only. For other machines, start it with --listen 0.0.0.0.");
}

// On the command line, other users of this machine could see it.
std::string typed_code() {
  if (isatty(STDIN_FILENO) != 0) print_error("The code that 'warpsight pair' printed on the target: ");
  std::array<char, 1024> line{};
  while (std::cin.getline(line.data(), line.size()) && trimmed(line.data()).empty()) continue;
  return {line.data(), static_cast<std::size_t>(std::cin.gcount())};
}

void enter_code(const std::string& address, const PairOptions& options) {
  const auto endpoint = remote::Endpoint::parse(address);
  const auto code = remote::PairingCode::parse(options.code ? *options.code : typed_code());
  const remote::Joined joined = remote::join_monitor(options.name.value_or(endpoint.host), endpoint, code);
  const std::string& name = joined.host.name;
  if (options.is_json)
    return print(json_text(
        {{"schema", 1}, {"name", name}, {"address", endpoint.text()}, {"reports_only", joined.reports_only}}));
  say(std::format("Paired{}. Try: warpsight ps --host {}", joined.reports_only ? ", for reports only" : "",
                  shell_quoted(name)));
}

void list_pairings(bool is_json) {
  const std::vector<remote::PairedHost> hosts = remote::paired_hosts();
  const std::vector<remote::PairedClient> clients = remote::paired_clients();
  if (is_json) {
    Json json{{"schema", 1}, {"hosts", Json::array()}, {"clients", Json::array()}};
    for (const remote::PairedHost& host : hosts)
      json["hosts"].push_back({{"name", host.name}, {"address", host.endpoint.text()}});
    for (const remote::PairedClient& client : clients) {
      json["clients"].push_back({{"id", id_of(client)},
                                 {"name", client.name},
                                 {"reports_only", client.reports_only},
                                 {"paired_at", time_of(client)}});
    }
    return print(json_text(json));
  }
  say(hosts.empty() ? "No host is paired." : "Hosts, for --host:");
  for (const remote::PairedHost& host : hosts) say(std::format("  {:20} {}", host.name, host.endpoint.text()));
  say(clients.empty() ? "No client may come here." : "Clients that may come here:");
  for (const remote::PairedClient& client : clients) {
    say(std::format("  {:20} {}  {}  {}", client.name, id_of(client), time_of(client),
                    client.reports_only ? "reports only" : "everything"));
  }
}

void revoke(const std::string& which, bool is_json) {
  Json revoked = Json::array();
  for (const remote::PairedClient& client : remote::paired_clients()) {
    if (which != client.name && which != id_of(client)) continue;
    remote::revoke_client(client);
    revoked.push_back(id_of(client));
    if (!is_json)
      say(std::format("Revoked {} ({}). Its open connections end within {} s.", client.name, id_of(client),
                      remote::kBeatInterval.count()));
  }
  if (revoked.empty()) fail("no client has the name or id '{}'; 'warpsight pair --list' shows them", which);
  if (is_json) print(json_text({{"schema", 1}, {"revoked", revoked}}));
}

void forget(const std::string& name, bool is_json) {
  if (!remote::forget_host(name)) fail("no host '{}' is paired; 'warpsight pair --list' shows them", name);
  is_json ? print(json_text({{"schema", 1}, {"forgotten", name}})) : say("Forgot " + name + ".");
}

}  // namespace

void pair(const PairOptions& options) {
  if (options.is_listing) return list_pairings(options.is_json);
  if (options.revoke) return revoke(*options.revoke, options.is_json);
  if (options.forget) return forget(*options.forget, options.is_json);
  options.address ? enter_code(*options.address, options) : make_code(options);
}

}  // namespace warpsight::cli
