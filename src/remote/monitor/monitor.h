#pragma once

#include <functional>
#include <optional>

#include "remote/link/endpoint.h"
#include "remote/monitor/connections.h"
#include "remote/monitor/control_socket.h"

namespace warpsight::monitor {

struct MonitorOptions {
  remote::Endpoint listen;
  std::optional<remote::Endpoint> web;
  std::vector<std::string> source_maps;
};

// Calls `on_ready` once it serves, and exits the process on SIGINT, SIGTERM or SIGHUP.
[[noreturn]] void run_monitor(const MonitorOptions& options, const std::function<void(const Whereabouts&)>& on_ready,
                              Connections::Log log);

}  // namespace warpsight::monitor
